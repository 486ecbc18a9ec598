#!/usr/bin/env bash
# What the scripts that measure have in common. They set `root` first.
# shellcheck disable=SC2034,SC2154

lode=${LODE:-$root/build/lode}
work=${BENCH_WORK:-$root/build/bench}
out=${BENCH_OUT:-$root/results}
reference_users=480189
export LC_ALL=C
mkdir -p "$work" "$out"

# workload NAME SIZE: prints the path of that workload, which is generated once.
workload() {
  local path=$work/$1-$2.txt
  [[ -e $path ]] || "$lode" generate "$1" "$2" -o "$path"
  echo "$path"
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
