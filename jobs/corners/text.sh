#!/usr/bin/env bash
# The corners of counting words and of word vectors, for jobs/corners.sh.
# shellcheck disable=SC2016,SC2018,SC2154,SC2317  # As in factor.sh.

corpus() { workload corpus "$(scaled 4000000)"; }
token_count() { fact tokens "$(corpus)" wc -w; }
counts() { stored counts.h5 "$(corpus)" text cooccur "$(corpus)" --tokens spaces --min-count 5 --window 2; }
vectors() { stored vectors.h5 "$(corpus)" text embed "$(counts)" --iterations 1; }

as_russian() { tr a-z '\340-\371' | iconv -f CP1251 -t UTF-8; }
# Two letters make one ideograph, and there are no spaces.
as_chinese() { tr -d ' ' | awk '{ print substr($0, 1, length - length % 2) }' | tr a-z '\260-\311' | iconv -f GB2312 -t UTF-8; }
as_capitalized() { awk '{ print toupper(substr($0, 1, 1)) substr($0, 2) "." }'; }
as_json() { awk '{ print "{\"id\": " NR ", \"text\": \"" $0 "\\n\"}" }'; }
as_one_line() { tr '\n' ' '; }

# listing_words NAME FILE TOKENS ARGUMENT...
listing_words() {
  corner "$1" vocab token .result.tokens .whole .result.tokens ". == $3" text vocab "$2" --min-count 5 -o "$work/unused.h5" "${@:4}"
}
if wanted vocab; then listing_words vocab "$(corpus)" "$(token_count)" --tokens spaces; fi
for form in russian capitalized one_line gzip; do
  if wanted "vocab-${form/_/-}"; then listing_words "vocab-${form/_/-}" "$(variant $form "$(corpus)" as_$form)" "$(token_count)"; fi
done
if wanted vocab-json; then listing_words vocab-json "$(variant json "$(corpus)" as_json)" "$(token_count)" --field text; fi
if wanted vocab-stems; then listing_words vocab-stems "$(variant russian "$(corpus)" as_russian)" "$(token_count)" --stem russian; fi
if wanted vocab-all; then listing_words vocab-all "$(corpus)" "$(token_count)" --min-count 1 -o "$work/unused.tsv"; fi
chinese() { variant chinese "$(corpus)" as_chinese; }
ideograph_count() { echo $((($(bytes_of "$(chinese)") - $(scaled 4000000)) / 3)); }
if wanted vocab-chinese; then listing_words vocab-chinese "$(chinese)" "$(ideograph_count)"; fi

# pairing NAME FILE WINDOW ANSWER EXPECTED ARGUMENT...
pairing() {
  corner "$1" cooccur 'token × window' ".result.tokens * $3" .whole "$4" ". == $5" text cooccur "$2" --window "$3" -o "$work/unused.h5" "${@:6}"
}
for format in h5 tsv bin; do
  name=cooccur-$format
  wanted "${name%-h5}" || continue
  pairing "${name%-h5}" "$(corpus)" 2 .result.pairs "$(known pairs "$(counts)")" --tokens spaces --min-count 5 -o "$work/unused.$format"
done
for form in russian gzip; do
  wanted cooccur-$form || continue
  pairing cooccur-$form "$(variant $form "$(corpus)" as_$form)" 2 .result.pairs "$(known pairs "$(counts)")" --min-count 5
done
if wanted cooccur-streamed; then
  pairing cooccur-streamed "$(corpus)" 2 .result.pairs "$(known pairs "$(counts)")" --min-count 5 --memory "$(scaled 128)M" --scratch "$work"
fi
# With no word dropped, the sum of flat weights follows from the numbers of tokens and lines.
if wanted cooccur-all; then pairing cooccur-all "$(corpus)" 1 .result.sum "2 * ($(token_count) - $(scaled 4000000))"; fi
if wanted cooccur-chinese; then pairing cooccur-chinese "$(chinese)" 1 .result.sum "2 * ($(ideograph_count) - $(scaled 4000000))"; fi
if wanted cooccur-wide; then
  pairing cooccur-wide "$(corpus)" 50 .result.sum "$(fact pairs "$(corpus)" awk '{ sum += NF * (NF - 1) } END { printf "%.0f", sum }')" --weight flat
fi
if wanted export-counts; then
  host_corner export-counts cooccur 'token × window' "2 * $(token_count)" .whole .result.pairs ". == $(known pairs "$(counts)")" \
    export "$(counts)" -o "$work/unused.tsv"
fi

# embedding NAME REFERENCE DIMENSIONS FIGURE ANSWER CHECK ARGUMENT...: from stored counts.
embedding() {
  wanted "$1" || return 0
  corner "$1" "$2" 'pair × dimension' "$(known pairs "$(counts)") * $3" "${@:4:3}" \
    text embed "$(counts)" --dimensions "$3" -o "$work/unused.h5" "${@:7}"
}
for dimensions in 100 3 50 300; do
  name=-$dimensions
  if wanted "svd${name%-100}"; then
    first=$(fact svd "$(counts)" timed text embed "$(counts)" --dimensions 10 -o "$work/unused.h5" | jq .result.first_singular_value)
    embedding "svd${name%-100}" svd $dimensions .whole .result.first_singular_value ". / $first - 1 | fabs < 1e-3"
  fi
  embedding "glove${name%-100}" glove $dimensions .result.seconds_per_iteration .result.cost '. > 0 and . < 0.05' --method glove --iterations 2
done
if wanted indexing; then
  embedding indexing svd 100 .whole .result.words ". == $(known words "$(counts)")" --method random-indexing
fi

# handling CORNER NAME KEY EXPECTED ARGUMENT...: a whole command, by the numbers in the vectors.
handling() { $1 "$2" neighbors number "100 * $(known words "$(vectors)")" .whole ".result.$3" ". == $4" "${@:5}"; }
for format in h5 vec bin tsv; do
  name=neighbors-$format
  if wanted "${name%-h5}"; then
    handling corner "${name%-h5}" words "$(known words "$(vectors)")" text neighbors "$(stored vectors.$format "$(corpus)" export "$(vectors)")" ab
  fi
  if [[ $format != h5 ]] && wanted export-$format-vectors; then
    handling host_corner export-$format-vectors words "$(known words "$(vectors)")" export "$(vectors)" -o "$work/unused.$format"
  fi
done
if wanted similarity; then
  pairs=$(variant pairs.tsv "$(corpus)" awk 'NR <= 3000 { print $1 "\t" $2 "\t" NR % 10 }')
  handling host_corner similarity pairs 3000 text similarity "$(vectors)" "$pairs"
fi
if wanted analogy; then
  questions=$(variant questions.txt "$(corpus)" awk 'NR == 1 { print ": all" } NR <= 20000 { print $1, $2, $3, $4 }')
  corner analogy recommend 'pair scored' "2 * .result.answered * $(known words "$(vectors)")" .whole .result.questions '. == 20000' \
    text analogy "$(vectors)" --questions "$questions"
fi
