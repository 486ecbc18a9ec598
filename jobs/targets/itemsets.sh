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

# mining_within TARGET MEGABYTES ITEMSETS ARGUMENT...: --memory and the manual's fixed part over the peak.
mining_within() {
  measure "$1" allowed/peak 1 1 none null "($2 + 32 + 2 * .threads) * 1048576 / .peak_host_bytes" .result.itemsets \
    ". == $3" itemsets mine "${@:4}" --count-only --memory "$2M" --device cpu
}

if wanted dense-deep-ranks || wanted dense-deep-balance; then
  compare_ranks dense-deep .result.itemsets '. == 6768572' itemsets mine "$(workload survey 1000000)" --min-count 200000 --count-only
fi
# These two are held to dense-deep's targets, and show what sharing the transactions and one rank's writing cost.
if wanted sparse-ranks; then
  compare_ranks sparse .result.itemsets '. == 566823' itemsets mine "$(workload baskets 4000000)" --min-count 400 --count-only
fi
if wanted written-ranks && [[ -n ${LODE_DATA:-} ]]; then
  compare_ranks written .result.itemsets '. == 1506775' itemsets mine "$LODE_DATA/itemsets/retail.dat.gz" --min-count 5 -o "$work/unused.tsv"
fi
if wanted dense-memory; then
  mining_within dense-memory 8 62349 "$(workload survey 1000000)" --min-count 350000
fi
if wanted sparse-memory; then
  mining_within sparse-memory 60 566823 "$(workload baskets 4000000)" --min-count 400
fi
# All of this run's saves, and the digest of its input, against 1% and 0.1% of the default interval.
if wanted dense-deep-checkpoints; then
  measure dense-deep-checkpoints s 9 0.9 none null .phases.checkpoint.seconds .result.itemsets '. == 6768572' \
    itemsets mine "$(workload survey 1000000)" --min-count 200000 -o "$work/unused.tsv" --device cpu \
    --checkpoint "$work/unused.h5" --checkpoint-every 1s
fi
