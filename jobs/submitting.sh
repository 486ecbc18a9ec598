#!/usr/bin/env bash
# What the scripts that submit jobs have in common. They set `here` first, and sbatch's options in `resources`.
# shellcheck disable=SC2154

# It may export SBATCH_ACCOUNT and the like, besides loading modules.
site=${LODE_SITE:-${XDG_CONFIG_HOME:-$HOME/.config}/lode/site.sh}
# shellcheck source=/dev/null
if [[ -n ${LODE_SITE:-} || -e $site ]]; then source "$site" || exit 2; fi
set -euo pipefail

refuse() { echo "${0##*/}: $*" >&2 && exit 2; }
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

if [[ -z ${LODE:-} && -x $here/../build/lode ]]; then LODE=$here/../build/lode; fi
LODE=$(command -v "${LODE:-lode}") || refuse "lode is not in build/ or on the PATH; set LODE, or run jobs/setup"
LODE=$(realpath "$LODE")
export LODE

# submit LOG ARGUMENT...: has sbatch take the arguments after the user's own, and prints the job's number.
submit() {
  local number
  number=$(sbatch "${resources[@]}" --parsable --kill-on-invalid-dep=yes --output="${1//%/%%}" "${@:2}") || return
  echo "${number%%;*}"
}
