#!/usr/bin/env bash
# The scaling targets of a command, for the files in jobs/targets: one thread on each of the machine's cores as
# so many ranks, against one rank with all of them.
# shellcheck disable=SC2154,SC2317  # jobs/bench sets the variables, and `timed` calls the stand-ins for $lode.

ranks_program=$lode
as_ranks() { mpirun --oversubscribe --bind-to none -n "$(nproc)" "$ranks_program" "$@" --threads 1 </dev/null; }
# Gives `measure` the next of the reports that compare_ranks has kept.
as_before() { sed -n "$((run + 1))p" "$work/ranks.json" >"$work/report.json"; }

# compare_ranks TARGET ANSWER CHECK ARGUMENT...: the rows TARGET-ranks and TARGET-balance. The two kinds of run take
# turns, as the machine's speed drifts.
compare_ranks() {
  local net='.seconds - .phases.start.seconds' run threads
  for ((run = 0; run < runs; run++)); do
    timed "${@:4}" --device cpu >&3
    lode=as_ranks timed "${@:4}" --device cpu
  done 3>"$work/threads.json" >"$work/ranks.json"
  threads=$(jq -s "map($net) | sort | .[length / 2 | floor]" "$work/threads.json")
  lode=as_before measure "$1-ranks" threads/ranks 0.8 0.952 '' null "$threads / ($net)" "$2" "$3"
  lode=as_before measure "$1-balance" mean/slowest 0.87 0.971 '' null '1 / .imbalance' "$2" "$3"
}

# compare_memory TARGET ANSWER CHECK ARGUMENT...: after that, the row TARGET-memory. The arguments give an idle run.
# `model_bytes`, if set, is what every rank holds whole.
compare_memory() {
  local one idle
  one=$(($(jq -s 'map(.peak_host_bytes) | min' "$work/threads.json") - $(timed "${@:4}" --device cpu | jq .peak_host_bytes)))
  idle=$(lode=as_ranks timed "${@:4}" --device cpu | jq .peak_host_bytes)
  lode=as_before measure "$1-memory" one/each 8 14 '' null "($one - ${model_bytes:-0}) / (.peak_host_bytes - $idle - ${model_bytes:-0})" "$2" "$3"
}
