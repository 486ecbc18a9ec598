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

case $here in
  */share/lode/jobs) own=${here%/share/lode/jobs}/bin/lode ;;
  *) own=$here/../build/lode ;;
esac
if [[ -z ${LODE:-} && -x $own ]]; then LODE=$own; fi
LODE=$(command -v "${LODE:-lode}") || refuse "lode is not at $own or on the PATH; build it, or set LODE"
LODE=$(realpath "$LODE")
export LODE

# submit LOG ARGUMENT...: has sbatch take the arguments after the user's own, and prints the job's number.
submit() {
  local number
  number=$(sbatch "${resources[@]}" --parsable --kill-on-invalid-dep=yes --output="${1//%/%%}" "${@:2}") || return
  echo "${number%%;*}"
}
