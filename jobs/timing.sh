#!/usr/bin/env bash
# What the scripts that measure have in common. They set `root` first.
# shellcheck disable=SC2034,SC2154

lode=${LODE:-$root/build/lode}
work=${BENCH_WORK:-$root/build/bench}
out=${BENCH_OUT:-$root/results}
python=${LODE_PYTHON:-/usr/bin/python3}
reference_users=480189
export LC_ALL=C
mkdir -p "$work" "$out"

# workload NAME SIZE: prints the path of that workload, which is generated once.
workload() {
  local path=$work/$1-$2.txt
  [[ -e $path ]] || "$lode" generate "$1" "$2" -o "$path"
  echo "$path"
}

# planted MEASUREMENTS ATOMS SPARSITY SIGNALS: the same for the prefix of a sparse recovery's files. It needs NumPy.
planted() {
  local prefix=$work/signal-$1-$2-$3-$4
  [[ -e $prefix-measurements.npy ]] || "$python" "$root/jobs/signal_workload.py" "$prefix" "$@"
  echo "$prefix"
}

# timed ARGUMENT...: runs lode, and prints its report with `whole`, the seconds from start to exit, and `written`,
# the bytes of an output named unused.*.
timed() {
  # Replacing a large output would add the time to free the old one.
  rm -f "$work"/unused.*
  local started=$EPOCHREALTIME ended
  "$lode" "$@" --quiet --report "$work/report.json" >/dev/null || return
  ended=$EPOCHREALTIME
  jq -c ".whole = $ended - $started | .written = $(find "$work" -name 'unused.*' -printf '%s + ')0" "$work/report.json"
}
