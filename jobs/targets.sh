#!/usr/bin/env bash
# The speed targets, for jobs/bench. Each family's are in jobs/targets/.
# shellcheck disable=SC2016,SC2034,SC2154  # The filters are jq's, and jobs/bench shares the variables.
# shellcheck source=jobs/ranks.sh
source "$root/jobs/ranks.sh"
open_table bench.tsv target unit measured must aim peer peer_measured ratio must_met answer correct peak_host_mb \
  peak_device_mb machine

# measure TARGET UNIT MUST AIM PEER PEER_MEASURED FIGURE ANSWER CHECK ARGUMENT...
# Less is better for the unit s, and more for any other. PEER_MEASURED may be null.
measure() {
  local figure=$7 answer=$8 check=$9 cells='def gain($other): if $unit == "s" then $other / figure else figure / $other end;
    $target, $unit, figure, $must, $aim, $peer, $theirs, (if $theirs then gain($theirs) else null end), (gain($must) >= 1 | word)'
  if [[ " $* " =~ " --device "(cuda|opencl)" " ]] && ! has_device "${BASH_REMATCH[1]}"; then
    echo "$1: skipped, as there is no GPU" >&2
    return
  fi
  repeat "${@:10}"
  put_row 1 --arg target "$1" --arg unit "$2" --argjson must "$3" --argjson aim "$4" --arg peer "$5" --argjson theirs "$6"
}

for family in "$root"/jobs/targets/*.sh; do
  # shellcheck source=/dev/null
  source "$family"
done
