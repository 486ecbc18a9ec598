#!/usr/bin/env bash
# The corners of itemsets and rules, for jobs/corners.sh. Counting and listing search in different orders, and check
# each other.
# shellcheck disable=SC2016,SC2154,SC2317  # As in factor.sh.

baskets() { workload baskets "$(scaled 4000000)"; }
survey() { workload survey "$(scaled 1000000)"; }
# 0.01%, but not so few baskets that every part of a basket is frequent.
rare=(--min-count "$(jq -n "[400 * $size, 40] | max | round")") common=(--min-support 35%)
# mined FILTER ARGUMENT...: of the result of another way to the answer.
mined() { timed itemsets mine "${@:2}" | jq ".result | $1"; }
listed() { mined .itemsets "$@" -o "$work/unused.h5"; }
counted() { mined .itemsets "$@" --count-only; }

# searching NAME REFERENCE TEXT EXPECTED COMMAND ARGUMENT...: a whole command, by the bytes of TEXT and of its output.
searching() {
  corner "$1" "$2" byte "$(bytes_of "$3") + .written" .whole '.result | .itemsets // .rules' ". == $4" itemsets "${@:5}"
}

for shape in sparse dense; do
  for goal in '' closed maximal; do
    wanted "$shape${goal:+-$goal}" || continue
    if [[ $shape == sparse ]]; then query=("$(baskets)" "${rare[@]}"); else query=("$(survey)" "${common[@]}"); fi
    query+=(${goal:+--$goal})
    searching "$shape${goal:+-$goal}" $shape "${query[0]}" "$(listed "${query[@]}")" mine "${query[@]}" --count-only
  done
done

sparse_count() { fact count "$(baskets)" counted "$(baskets)" "${rare[@]}"; }
for format in tsv csv h5; do
  wanted sparse-$format || continue
  searching sparse-$format sparse "$(baskets)" "$(sparse_count)" mine "$(baskets)" "${rare[@]}" -o "$work/unused.$format"
done
if wanted sparse-top; then searching sparse-top sparse "$(baskets)" 100000 mine "$(baskets)" --top 100000 -o "$work/unused.tsv"; fi
if wanted sparse-streamed; then
  searching sparse-streamed sparse "$(baskets)" "$(sparse_count)" mine "$(baskets)" "${rare[@]}" --count-only \
    --memory "$(scaled 60)M" --scratch "$work"
fi

as_everywhere() { sed 's/^/bag /'; }
as_named() { sed 's/^/product-/; s/ /,product-/g'; }
as_pairs() { awk 'BEGIN { print "order_id,product_id" } { for (i = 1; i <= NF; i++) print NR "," $i }'; }
as_table() { awk -v OFS=, 'NR == 1 { for (i = 1; i <= NF; i++) printf "q%d%s", i, i < NF ? "," : "\n" } { $1 = $1; print }'; }
as_flags() {
  awk 'NR == 1 { for (i = 1; i <= NF; i++) printf "q%d%s", i, i < NF ? "," : "\n" }
    { line = ""; for (i = 1; i <= NF; i++) line = line (i > 1 ? "," : "") ($i % 10 == 0); print line }'
}
# An item in every basket joins every itemset, and is one itself.
if wanted sparse-everywhere; then
  file=$(variant everywhere.txt "$(baskets)" as_everywhere)
  searching sparse-everywhere sparse "$file" "2 * $(sparse_count) + 1" mine "$file" "${rare[@]}" -o "$work/unused.tsv"
fi
for form in named:baskets pairs:pairs; do
  wanted "sparse-${form%:*}" || continue
  file=$(variant "${form%:*}.txt" "$(baskets)" "as_${form%:*}")
  searching "sparse-${form%:*}" sparse "$file" "$(sparse_count)" mine "$file" --layout "${form#*:}" "${rare[@]}" --count-only
done
if wanted sparse-gzip; then
  searching sparse-gzip sparse "$(baskets)" "$(sparse_count)" mine "$(variant packed.gz "$(baskets)" as_gzip)" "${rare[@]}" --count-only
fi
imported_baskets() { stored all.h5 "$(baskets)" import "$(baskets)" --layout baskets; }
if wanted sparse-imported; then
  searching sparse-imported sparse "$(baskets)" "$(sparse_count)" mine "$(imported_baskets)" "${rare[@]}" --count-only
fi
if wanted dense-table; then
  file=$(variant table.csv "$(survey)" as_table)
  searching dense-table dense "$file" "$(counted "$(survey)" "${common[@]}")" mine "$file" --layout table "${common[@]}" --count-only
fi
if wanted dense-flags; then
  query=("$(variant flags.csv "$(survey)" as_flags)" --layout flags "${common[@]}")
  searching dense-flags dense "${query[0]}" "$(listed "${query[@]}")" mine "${query[@]}" --count-only
fi

# Without a confidence, an itemset of k items gives k rules, or k (k + 1) / 2 from four on with consequents of two.
for rules in 'rules:$k' 'rules-sorted:$k:--sort lift' 'rules-wide:[0, 0, 2, 6][$k] // $k * ($k + 1) / 2:--max-consequent 2'; do
  IFS=: read -r name each options <<<"$rules"
  wanted "$name" || continue
  total=$(mined "[.by_size | to_entries[1:][] | (.key + 1) as \$k | .value * ($each)] | add" "$(baskets)" "${rare[@]}" --count-only)
  # shellcheck disable=SC2086  # The options are words.
  searching "$name" sparse "$(baskets)" "$total" rules "$(baskets)" "${rare[@]}" $options -o "$work/unused.tsv"
done

if wanted import-baskets; then
  host_corner import-baskets sparse byte "$(bytes_of "$(baskets)") + .written" .whole .result.transactions ". == $(scaled 4000000)" \
    import "$(baskets)" --layout baskets -o "$work/unused.h5"
fi
if wanted export-baskets; then
  host_corner export-baskets sparse byte "$(bytes_of "$(imported_baskets)") + .written" .whole .result.transactions \
    ". == $(scaled 4000000)" export "$(imported_baskets)" -o "$work/unused.tsv"
fi
if wanted export-itemsets; then
  file=$(stored itemsets.h5 "$(baskets)" itemsets mine "$(baskets)" "${rare[@]}")
  host_corner export-itemsets sparse byte "$(bytes_of "$file") + .written" .whole .result.itemsets ". == $(sparse_count)" \
    export "$file" -o "$work/unused.tsv"
fi
