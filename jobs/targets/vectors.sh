#!/usr/bin/env bash
# The targets of word vectors, for jobs/bench. docs/vectors.md says what they are.
# shellcheck disable=SC2154  # jobs/bench sets `work`.

# embedding TARGET MUST AIM PEER_SECONDS FIGURE ANSWER CHECK ARGUMENT...
embedding() {
  wanted "$1" || return 0
  measure "$1" s "$2" "$3" GloVe "$4" "$5" "$6" "$7" text embed "$(workload corpus 4000000)" --tokens spaces \
    --window 2 --dimensions 100 -o "$work/unused.h5" "${@:8}"
}

# GloVe's own cost is 0.023 after three iterations.
glove=(.result.seconds_per_iteration .result.cost '. > 0 and . <= 0.023' --method glove --iterations 3 --x-max 100)
embedding glove 0.3 0.08 12.4 "${glove[@]}" --device cuda
embedding glove-cpu 6 6 12.4 "${glove[@]}" --device cpu

# SciPy's svds gives the matrix of positive PMI this largest singular value.
svd=(.whole .result.first_singular_value '. / 3952.939 - 1 | fabs < 1e-4')
embedding embed 10 3 400 "${svd[@]}" --device cuda
embedding embed-cpu 100 3 400 "${svd[@]}" --device cpu
rm -f "$work/unused.h5"
