#!/usr/bin/env bash
# The targets of `itemsets mine`, for jobs/bench. NAME is --device auto, beside NAME-cpu and NAME-cuda.
# shellcheck disable=SC2154  # jobs/bench sets `work`.

# mining TARGET MUST AIM CPU_MUST PEER PEER_SECONDS ITEMSETS INPUT ARGUMENT...
# INPUT is a workload and its size, or a file of the real data.
mining() {
  local device name must input
  for device in auto cpu cuda; do
    name=$1-$device must=$2
    [[ $device == auto ]] && name=$1
    [[ $device == cpu ]] && must=$4
    wanted "$name" || continue
    if [[ $8 == *' '* ]]; then
      input=$(workload "${8% *}" "${8#* }")
    elif [[ -n ${LODE_DATA:-} ]]; then
      input=$LODE_DATA/itemsets/$8
    else
      continue
    fi
    measure "$name" s "$must" "$3" "$5" "$6" .whole .result.itemsets ". == $7" \
      itemsets mine "$input" "${@:9}" --device $device
  done
}

mining dense 1 0.3 2 Frontier 6.8 62349 'survey 1000000' --min-count 350000 --count-only
mining dense-deep 3 0.5 6 Frontier 13.4 6768572 'survey 1000000' --min-count 200000 --count-only
mining sparse 3 0.6 4 Eclat 37 566823 'baskets 4000000' --min-count 400 --count-only
mining closed 2 0.4 2 LCM 9.1 8035411 connect-4.tsv.gz --layout table --min-count 6756 --closed --count-only
mining many 0.55 0.1 0.55 FP-growth 1.19 291225060 chess.dat.gz --min-count 639 --count-only
mining written 0.3 0.08 0.3 Eclat 0.69 1506775 retail.dat.gz --min-count 5 -o "$work/itemsets.tsv"
