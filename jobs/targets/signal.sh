#!/usr/bin/env bash
# Sparse recovery's targets, for jobs/bench. The workloads need Python with NumPy.
# shellcheck disable=SC2154  # jobs/bench sets `work` and `root`.

# pursuit TARGET UNIT MUST AIM PEER PEER_MEASURED PEER_SUPPORTS DEVICE MEASUREMENTS ATOMS SPARSITY SIGNALS
# The share of exact supports has to be the peer's, to within three standard errors and the peer's rounding.
pursuit() {
  wanted "$1" && { [[ $8 == cpu ]] || ((has_gpu)); } || return 0
  local prefix=$work/signal-$9-${10}-${11}-${12} figure=.result.signals_per_second
  [[ $2 == s ]] && figure="1 / $figure"
  [[ -e $prefix-measurements.npy ]] || "${LODE_PYTHON:-/usr/bin/python3}" "$root/jobs/targets/signal_workload.py" "$prefix" "${@:9}"
  measure "${@:1:6}" "$figure" .result.exact_supports ". >= $7 - 0.0005 - 3 * ($7 * (1 - $7) / ${12} | sqrt)" \
    signal recover "$prefix-measurements.npy" --dictionary "$prefix-dictionary.npy" --sparsity "${11}" \
    --reference "$prefix-codes.npy" --device "$8" -o "$work/codes.h5"
}

pursuit omp-wide signals/s 650000 2000000 CR-Sparse 311700 0.954 cuda 200 8128 30 10000
pursuit omp-small signals/s 40000000 200000000 CR-Sparse 19000000 0.996 cuda 64 256 8 1000000
pursuit omp-deep signals/s 11000 40000 CR-Sparse 5388 0.998 cuda 1024 16384 128 2000
pursuit omp-one s 0.0005 0.00015 PyTorch 0.00109 1 cuda 200 8128 30 1
pursuit omp-wide-cpu signals/s 13500 40000 SPAMS 6650 0.954 cpu 200 8128 30 10000
pursuit omp-small-cpu signals/s 3400000 8000000 SPAMS 1700000 0.996 cpu 64 256 8 1000000
