#!/usr/bin/env bash
# Sparse recovery's targets, for jobs/bench. The workloads need Python with NumPy.
# shellcheck disable=SC2154  # jobs/bench sets `work`.

# plant MEASUREMENTS ATOMS SPARSITY SIGNALS: sets `recovery` to the command for that workload.
plant() {
  local prefix
  prefix=$(planted "$@")
  recovery=(signal recover "$prefix-measurements.npy" --dictionary "$prefix-dictionary.npy" --sparsity "$3"
    --reference "$prefix-codes.npy" -o "$work/unused.h5")
}

# as_exact SHARE SIGNALS: the share of exact supports has to be the peer's, to within three standard errors and the
# peer's rounding.
as_exact() { echo ". >= $1 - 0.0005 - 3 * ($1 * (1 - $1) / $2 | sqrt)"; }

# pursuit TARGET UNIT MUST AIM PEER PEER_MEASURED PEER_SUPPORTS DEVICE MEASUREMENTS ATOMS SPARSITY SIGNALS
pursuit() {
  wanted "$1" && { [[ $8 == cpu ]] || ((has_gpu)); } || return 0
  local figure=.result.signals_per_second
  [[ $2 == s ]] && figure="1 / $figure"
  plant "${@:9}"
  measure "${@:1:6}" "$figure" .result.exact_supports "$(as_exact "$7" "${12}")" "${recovery[@]}" --device "$8"
}

pursuit omp-wide signals/s 650000 2000000 CR-Sparse 311700 0.954 cuda 200 8128 30 10000
pursuit omp-small signals/s 40000000 200000000 CR-Sparse 19000000 0.996 cuda 64 256 8 1000000
pursuit omp-deep signals/s 11000 40000 CR-Sparse 5388 0.998 cuda 1024 16384 128 2000
pursuit omp-one s 0.0005 0.00015 PyTorch 0.00109 1 cuda 200 8128 30 1
pursuit omp-wide-cpu signals/s 13500 40000 SPAMS 6650 0.954 cpu 200 8128 30 10000
pursuit omp-small-cpu signals/s 3400000 8000000 SPAMS 1700000 0.996 cpu 64 256 8 1000000

if wanted omp-wide-cpu-ranks || wanted omp-wide-cpu-balance; then
  plant 200 8128 30 10000
  compare_ranks omp-wide-cpu .result.exact_supports "$(as_exact 0.954 10000)" "${recovery[@]}"
fi

# The measurements are four times the limit, and the reference sixteen times. The manual allows 32 MB for the program.
if wanted omp-within; then
  plant 64 256 8 1000000
  measure omp-within allowed/peak 1 1 '' null '(60 * 1048576 + 32e6) / .peak_host_bytes' .result.exact_supports \
    "$(as_exact 0.996 1000000)" "${recovery[@]}" --memory 60M --device cpu
fi

# All of this run's saves, and the digest of its inputs, against 1% and 0.1% of the default interval.
if wanted omp-checkpoints; then
  plant 64 256 8 1000000
  measure omp-checkpoints s 9 0.9 '' null .phases.checkpoint.seconds .result.exact_supports "$(as_exact 0.996 1000000)" \
    "${recovery[@]}" --device cpu --checkpoint "$work/unused.state" --checkpoint-every 0.05s
fi
rm -f "$work/unused.h5"
