#!/usr/bin/env bash
# The recommender's targets, for jobs/bench. docs/performance.md says how the peers were measured.
# shellcheck disable=SC2154  # jobs/bench sets the variables.

# iteration TARGET MUST AIM PEER PEER_SECONDS PEER_RMSE ARGUMENT...
iteration() {
  wanted "$1" || return 0
  measure "$1" s "$2" "$3" "$4" "$5" .result.seconds_per_iteration .result.test_rmse ". <= $6 + 0.003" \
    factor train "$(workload train "$reference_users")" --test "$(workload test "$reference_users")" --lambda 0.05 "${@:7}"
}

# The workload's pairs depend on popularity alone, so it cannot tell rankings apart. The check is that the
# objective falls every time, to within 0.5% of what double precision reaches.
implicit() {
  wanted "$1" || return 0
  measure "$1" s "$2" "$3" implicit "$4" .result.seconds_per_iteration \
    '[.result.history[].objective] | if . == (sort | reverse) then last | round else "rose" end' \
    "type == \"number\" and (. / $5 - 1 | fabs) < 0.005" \
    factor train "$(workload train "$reference_users")" --implicit --confidence linear --lambda 0.05 --iterations 6 "${@:6}"
}

als=(--iterations 12 --factors)
ccd=(--iterations 12 --solver ccd++ --factors 40)
sgd=(--iterations 20 --solver sgd --factors 128)

iteration als-100 0.070 0.020 cuMF_ALS 0.154 0.788 "${als[@]}" 100 --device cuda
iteration als-40 0.025 0.008 cuMF_ALS 0.108 0.788 "${als[@]}" 40 --device cuda
iteration als-10 0.010 0.004 cuMF_ALS 0.093 0.797 "${als[@]}" 10 --device cuda
iteration ccd 0.080 0.030 cuMF_CCD 0.160 0.788 "${ccd[@]}" --device cuda
iteration sgd 0.017 0.008 cuMF_SGD 0.034 0.797 "${sgd[@]}" --device cuda
iteration als-opencl 0.054 0.020 cuMF_ALS 0.108 0.788 "${als[@]}" 40 --device opencl
iteration ccd-opencl 0.080 0.035 cuMF_CCD 0.160 0.788 "${ccd[@]}" --device opencl
implicit implicit-64 0.050 0.012 0.369 2.47821e8 --factors 64 --device cuda
implicit implicit-128 0.110 0.030 0.520 2.34905e8 --factors 128 --device cuda

# The lists must be the CPU's, but for scores so close that rounding decides.
if wanted recommend && ((has_gpu)); then
  timed factor train "$(workload train "$reference_users")" --lambda 0.05 --factors 128 --iterations 5 -o "$work/model.h5" >/dev/null
  for device in cpu cuda; do timed factor recommend "$work/model.h5" --device $device -o "$work/$device.tsv" >/dev/null; done
  differing=$(paste "$work/cpu.tsv" "$work/cuda.tsv" |
    awk -F '\t' '$1 != $5 || $2 != $6 || ($4 - $8) ^ 2 > 1e-10 { n++ } $3 != $7 { swapped++ } END { print n + (swapped > NR / 1000) }')
  measure recommend s 0.085 0.020 PyTorch 0.174 .result.scoring_seconds "\"$differing lines differ from the CPU's\"" \
    'startswith("0 ")' factor recommend "$work/model.h5" --device cuda -o "$work/cuda.tsv"
fi

if wanted train-text; then
  measure train-text s 3 1.2 LIBMF 38 .whole .result.test_rmse '. <= 0.797' factor train "$(workload train "$reference_users")" \
    --test "$(workload test "$reference_users")" --lambda 0.05 --factors 100 --iterations 10 --device cuda -o "$work/model.h5"
fi

if wanted train-small && [[ -n ${LODE_DATA:-} ]]; then
  measure train-small s 0.2 0.05 '' null .whole .result.test_rmse '. <= 0.932' factor train \
    "$LODE_DATA/factor/ml100k-u1.base.gz" --test "$LODE_DATA/factor/ml100k-u1.test.gz" --factors 10 --iterations 15 -o "$work/model.h5"
fi

iteration als-cpu 3.3 1.2 implicit 8.6 0.788 "${als[@]}" 100 --device cpu
iteration ccd-cpu 1.7 0.8 LIBPMF 3.5 0.788 "${ccd[@]}" --device cpu
iteration sgd-cpu 0.46 0.25 LIBMF 0.93 0.797 "${sgd[@]}" --device cpu
implicit implicit-cpu 2 0.6 7.0 2.47821e8 --factors 64 --device cpu

# als_100 ARGUMENT...: sets `training` to that target's command.
als_100() {
  training=(factor train "$(workload train "$reference_users")" --test "$(workload test "$reference_users")" --lambda 0.05 "${als[@]}" 100 "$@")
}
factor_bytes=$(((479952 + 17770) * 113 * 4))

if wanted als-cpu-ranks || wanted als-cpu-balance || wanted als-cpu-memory; then
  als_100
  compare_ranks als-cpu .result.test_rmse '. <= 0.791' "${training[@]}"
  model_bytes=$factor_bytes compare_memory als-cpu .result.test_rmse '. <= 0.791' factor train "$(workload train 2)" --factors 1
fi

# The ratings are five times the limit as text. Both figures are of one run: what the manual allows over the peak
# on the host, and an iteration from the scratch file, which should match the peer's from device memory.
if (wanted als-within || wanted als-streamed) && ((has_gpu)); then
  als_100 --memory 256M --scratch "$work" --device cuda
  measure als-streamed s 0.154 0.035 cuMF_ALS 0.154 .result.seconds_per_iteration .result.test_rmse '. <= 0.791' "${training[@]}"
  cp "$work/reports.json" "$work/ranks.json"
  lode=as_before measure als-within allowed/peak 1 1 '' null "(256 * 1048576 + 100 * 497722 + 240e6 + 1e6 * .threads) / .peak_host_bytes" \
    .result.test_rmse '. <= 0.791'
fi

# The hungriest command, under the smallest grant from Slurm that keeps its ratings in memory.
if wanted tune-granted; then
  SLURM_MEM_PER_NODE=6100 measure tune-granted allowed/peak 1 1 '' null '6100 * 1048576 / .peak_host_bytes' .result.best_rmse '. <= 0.99' \
    factor tune "$(workload train "$reference_users")" --folds 3 --factors 10 --iterations 1 --solver ccd++ --precision double --device cpu
fi

# A save, with its share of the input's digest, against 1% and 0.1% of the default interval.
if wanted als-checkpoints; then
  als_100 --checkpoint "$work/unused.state" --checkpoint-every 0s --device cuda
  measure als-checkpoints s 9 0.9 '' null '.phases.checkpoint.seconds / (.result.iterations - 1)' .result.test_rmse '. <= 0.791' "${training[@]}"
fi
