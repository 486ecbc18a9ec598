#!/usr/bin/env bash
# The recommender's corners, for jobs/corners.sh.
# shellcheck disable=SC2016,SC2154,SC2317  # The programs are awk's, jobs/bench sets the variables, and forms are called by name.

ratings() { workload train "$(scaled "$reference_users")"; }
held_out() { workload test "$(scaled "$reference_users")"; }
rating_count() { fact count "$(ratings)" wc -l; }
model() { stored model.h5 "$(ratings)" factor train "$(ratings)" --lambda 0.05 --factors 50 --iterations 4; }

# Ten million users with five ratings each, of a few popular items and many others.
visits() {
  variant visits.txt "$(held_out)" awk -v users="$(scaled 1e7)" 'BEGIN { for (user = 1; user <= users; user++) {
    for (item = i = 0; i < 5; i++) { item += 1 + int(10000 * rand() ^ 3); print user, item, 1 + user % 3 + item % 2 + (rand() < 0.5) } } }'
}

# solving NAME REFERENCE INPUT FACTORS HIGHEST_RMSE ARGUMENT...: an iteration. The mean alone is off by over 1.
solving() {
  wanted "$1" || return 0
  corner "$1" "$2" 'rating or row × factor' "(.result | .ratings + .rows + .columns) * $4" .result.seconds_per_iteration \
    .result.train_rmse ". <= $5" factor train "$($3)" --factors "$4" --iterations "${BENCH_ITERATIONS:-3}" --lambda 0.05 "${@:6}"
}

for solver in als:100 ccd++:40 ccd:40 sgd:128 dsgd:128 implicit:64; do
  name=${solver%:*} reference=${solver%:*} how=(0.95 --solver "${solver%:*}")
  case $name in
    ccd) reference=ccd++ ;;
    dsgd) reference=sgd ;;
    implicit) how=(0.99 --implicit) ;;
  esac
  reference=${reference/++/-plus} name=${name/++/-plus}
  solving "$name" "$reference" ratings "${solver#*:}" "${how[@]}"
  for factors in 3 50 300; do solving "$name-$factors" "$reference" ratings $factors "${how[@]}"; done
  solving "$name-visits" "$reference" visits 50 "${how[@]}"
done
solving als-double als ratings 100 0.95 --precision double

as_shuffled() { shuf --random-source="$(ratings)"; }
as_utf16() { iconv -t UTF-16; }
# mawk prints a number past 2^31 with an exponent.
as_csv() { awk 'BEGIN { print "userId,movieId,rating,timestamp" } { print $1 "," $2 "," $3 ".0," 1200000000 + NR % 9e8 }'; }
as_dated() { awk 'BEGIN { print "user,item,rating,date" } { printf "%s,%s,%s,2005-%02d-%02d\n", $1, $2, $3, 1 + NR % 12, 1 + NR % 28 }'; }
as_quoted() { awk 'BEGIN { print "\"rating\";\"item\";\"user\"" } { print $3 ",5;\"" $2 "\";\"" $1 "\"" }'; }
as_colons() { awk '{ print $1 "::" $2 "::" $3 "::978300760" }'; }
as_blocks() { awk '$1 != last { print (last = $1) ":" } { print $2 "," $3 ",2005-09-06" }'; }
as_hashed() { awk '{ printf "A%06X%07X\tB00%07X\t%s\n", $1 * 7919 % 16777213, $1, $2 * 7919, $3 }'; }
as_hashed_shuffled() { as_hashed | as_shuffled; }

# reading NAME FILE TEXT ARGUMENT...: a whole command, by the bytes of TEXT.
reading() {
  host_corner "$1" read byte "$(bytes_of "$3")" .whole .result.ratings ". == $(rating_count)" "${@:4}" "$2"
}

if wanted read; then reading read "$(ratings)" "$(ratings)" info; fi
for form in shuffled csv quoted colons blocks hashed hashed_shuffled; do
  wanted "read-${form/_/-}" || continue
  file=$(variant $form.txt "$(ratings)" as_$form)
  reading "read-${form/_/-}" "$file" "$file" info
done
if wanted read-gzip; then reading read-gzip "$(variant packed.gz "$(ratings)" as_gzip)" "$(ratings)" info; fi
if wanted read-utf16; then reading read-utf16 "$(variant utf16.txt "$(ratings)" as_utf16)" "$(ratings)" info --encoding UTF-16; fi
if wanted read-mtx; then reading read-mtx "$(stored all.mtx "$(ratings)" export "$(ratings)")" "$(ratings)" info; fi
imported() { stored all.h5 "$(ratings)" import "$(ratings)"; }
if wanted read-h5; then reading read-h5 "$(imported)" "$(ratings)" info; fi
if wanted import; then reading import "$(ratings)" "$(ratings)" import -o "$work/unused.h5"; fi
for form in csv dated; do
  wanted import-$form || continue
  file=$(variant $form.txt "$(ratings)" as_$form)
  reading import-$form "$file" "$file" import -o "$work/unused.h5"
done
for format in tsv csv mtx; do
  if wanted export-$format; then reading export-$format "$(imported)" "$(ratings)" export -o "$work/unused.$format"; fi
done

# training NAME INPUT ARGUMENT...: from text to a stored model, with one cheap iteration, so that all else shows.
training() {
  wanted "$1" || return 0
  corner "$1" train 'rating or factor' '.result | .ratings + 10 * (.rows + .columns)' .whole .result.train_rmse '. <= 0.95' \
    factor train "$($2)" --factors 10 --iterations 1 -o "$work/unused.h5" "${@:3}"
}
training train ratings
training train-visits visits
training train-holdout ratings --holdout 0.1
training train-by-user ratings --holdout 0.1 --split user
training train-streamed ratings --memory "$(scaled 256)M" --scratch "$work"
for solver in ccd++ sgd; do training "train-${solver/++/-plus}" ratings --solver $solver; done
if wanted tune; then
  corner tune train 'rating or factor' "2 * $(rating_count)" .whole .result.best_rmse '. <= 0.99' \
    factor tune "$(ratings)" --folds 3 --factors 10 --iterations 1
fi

# listing NAME COMMAND KEY SIDE TOP: whole, to a table.
listing() {
  wanted "$1" || return 0
  corner "$1" recommend 'pair scored' ".result.$3 * 17770" .whole ".result.$3" ". == $(known "$4" "$(ratings)")" \
    factor "$2" "$(model)" --top "$5" -o "$work/unused.tsv"
}
listing recommend recommend users rows 10
listing recommend-200 recommend users rows 200
listing similar similar items columns 10
if wanted evaluate-top; then
  corner evaluate-top recommend 'pair scored' "$(cut -d ' ' -f 1 "$(held_out)" | uniq | wc -l) * 17770" .whole .result.rmse '. <= 0.9' \
    factor evaluate "$(model)" "$(held_out)" --top 10
fi
if wanted evaluate; then
  corner evaluate read byte "$(bytes_of "$(ratings)")" .whole .result.rmse '. <= 0.85' factor evaluate "$(model)" "$(ratings)"
fi
if wanted predict; then
  corner predict read byte "$(bytes_of "$(ratings)") + .written" .whole .result.pairs ". == $(rating_count)" \
    factor predict "$(model)" "$(ratings)" -o "$work/unused.tsv"
fi
