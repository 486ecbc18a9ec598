#!/usr/bin/env bash
# The corners, for jobs/bench: work that no target covers, at each size, in time for a unit of work. Each family's are
# in jobs/corners/.
# shellcheck disable=SC2016,SC2034,SC2154  # The filters are jq's, and jobs/bench shares the variables.
open_table corners.tsv corner size device reference unit work seconds ns_per_unit ratio answer correct peak_host_mb \
  peak_device_mb machine
backends=cpu
if ((has_gpu)); then backends+=" cuda"; fi
backends=${BENCH_DEVICES:-$backends}

# scaled NUMBER: at the present size.
scaled() { jq -n "$1 * $size | round"; }
bytes_of() { stat -Lc %s "$1"; }

# variant NAME SOURCE COMMAND...: prints the path of what the command makes of the source, which is made once.
variant() {
  local path=${2%.*}-$1
  [[ -e $path ]] || { "${@:3}" <"$2" >"$path.draft" && sync "$path.draft" && mv "$path.draft" "$path"; }
  echo "$path"
}

# fact NAME SOURCE COMMAND...: the same, but prints what the command printed.
fact() { cat "$(variant "$@")"; }

# stored NAME SOURCE ARGUMENT...: as variant, for what lode writes with these arguments.
stored() {
  local path=${2%.*}-$1
  [[ -e $path ]] || "$lode" "${@:3}" --quiet -o "$path" >/dev/null
  echo "$path"
}

as_gzip() { gzip -1; }

# known KEY FILE: what `lode info` says.
known() { fact info "$2" "$lode" info "$2" --quiet | awk -v key="$1" '$1 == key { print $2 }'; }

# corner_on DEVICE NAME REFERENCE UNIT WORK FIGURE ANSWER CHECK ARGUMENT...: WORK is a jq filter on the report too.
corner_on() {
  local figure=$6 answer=$7 check=$8 cells
  cells="\$name, \$size, \$device, \$reference, \$unit, ($5), figure, 1e9 * figure / ($5), null"
  repeat "${@:9}" --device "$1"
  put_row 1,2,3,14 --arg device "$1" --arg name "$2" --arg reference "$3" --arg unit "$4" --arg size "$size"
}

# corner NAME ...: on every device. host_corner is for work that never leaves the host.
corner() { for backend in $backends; do corner_on "$backend" "$@"; done; }
host_corner() { if [[ $backends == *cpu* ]]; then corner_on cpu "$@"; fi; }

for size in ${BENCH_SIZES:-0.1 1 10}; do
  for family in "$root"/jobs/corners/*.sh; do
    # shellcheck source=/dev/null
    source "$family"
  done
done
rm -f "$work"/unused.*

# A row's ratio is to its reference at size 1, if that was measured on the same machine.
awk -F '\t' -v OFS='\t' 'NR == FNR { if ($2 == 1) cost[$1, $3, $NF] = $8; next }
  FNR > 1 { $9 = ($4, $3, $NF) in cost ? sprintf("%.2f", $8 / cost[$4, $3, $NF]) : "" } { print }' "$table" "$table" |
  { IFS= read -r header && echo "$header" && sort -t $'\t' -k4,4 -k1,1 -k3,3 -k14,14 -k2,2g; } >"$work/table.tsv"
mv "$work/table.tsv" "$table"
