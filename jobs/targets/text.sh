#!/usr/bin/env bash
# The text family's targets, for jobs/bench. docs/text.md says what they are.
# shellcheck disable=SC2154  # jobs/bench sets `work` and `root`.

corpus_lines=4000000

# counting TARGET MUST AIM PEER_SECONDS KEY EXPECTED COMMAND ARGUMENT...
counting() {
  wanted "$1" || return 0
  measure "$1" s "$2" "$3" GloVe "$4" .whole ".result.$5" ". == $6" \
    text "$7" "$(workload corpus $corpus_lines)" --min-count 5 -o "$work/unused.h5" "${@:8}"
}

counting vocab 0.6 0.25 19.8 words 520317 vocab --tokens spaces --device cuda
counting vocab-words 0.72 0.3 19.8 words 520317 vocab --tokens words --device cuda
counting cooccur-2 1.8 1 76 pairs 78660372 cooccur --tokens spaces --window 2 --device cuda
counting cooccur-2-words 2.16 1.2 76 pairs 78660372 cooccur --tokens words --window 2 --device cuda
counting cooccur-10 4.5 2.2 148 pairs 270991641 cooccur --tokens spaces --window 10 --device cuda
counting vocab-cpu 0.8 0.25 19.8 words 520317 vocab --tokens spaces --device cpu
counting vocab-words-cpu 0.96 0.3 19.8 words 520317 vocab --tokens words --device cpu
counting cooccur-2-cpu 5 1 76 pairs 78660372 cooccur --tokens spaces --window 2 --device cpu
counting cooccur-10-cpu 14 2.2 148 pairs 270991641 cooccur --tokens spaces --window 10 --device cpu

if wanted cooccur-10-ranks || wanted cooccur-10-balance || wanted cooccur-10-memory; then
  compare_ranks cooccur-10 .result.pairs '. == 270991641' \
    text cooccur "$(workload corpus $corpus_lines)" --min-count 5 --tokens spaces --window 10 -o "$work/unused.h5"
  compare_memory cooccur-10 .result.pairs '. == 270991641' text cooccur "$(workload corpus 1)" -o "$work/unused.h5"
fi

# The corpus is four times the limit. The manual allows 100 bytes for each of its 2,469,054 spellings, 150
# for each word, and 32 MB for the program.
if wanted cooccur-within; then
  measure cooccur-within allowed/peak 1 1 '' null '(128 * 1048576 + 100 * 2469054 + 150 * .result.words + 32e6) / .peak_host_bytes' \
    .result.pairs '. == 78660372' text cooccur "$(workload corpus $corpus_lines)" --min-count 5 --tokens spaces \
    --window 2 --memory 128M --device cpu --scratch "$work" -o "$work/unused.h5"
fi

# All of this run's saves, and the digest of its input, against 1% and 0.1% of the default interval.
if wanted cooccur-checkpoints; then
  measure cooccur-checkpoints s 9 0.9 '' null .phases.checkpoint.seconds .result.pairs '. == 78660372' \
    text cooccur "$(workload corpus $corpus_lines)" --min-count 5 --tokens spaces --window 2 --device cpu \
    -o "$work/unused.h5" --checkpoint "$work/unused.state" --checkpoint-every 1s
fi

# A 5 GB corpus within 2 GB: its bytes per second over those of a 0.5 GB one. With --min-count 1 no word is
# dropped, so the sum follows from the numbers of tokens and lines; every line has at least five words.
if wanted cooccur-beyond && ((has_gpu)); then
  limited=(--tokens spaces --window 2 --memory 2G --device cuda --scratch "$work" -o "$work/unused.h5")
  small=$(workload corpus $corpus_lines) large_lines=37000000
  large=$(workload corpus $large_lines)
  seconds=$(timed text cooccur "$small" "${limited[@]}" | jq .whole)
  measure cooccur-beyond ratio 0.5 1 '' null "$(stat -c %s "$large") / .whole / ($(stat -c %s "$small") / $seconds)" \
    ".result | .sum - (3 * .tokens - 4 * $large_lines)" '. == 0' text cooccur "$large" "${limited[@]}"
fi
rm -f "$work/unused.h5"
