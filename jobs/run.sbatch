#!/usr/bin/env bash
# Runs any lode command under Slurm, with one rank per GPU or, without GPUs, one per node. A command that can
# resume saves before the time limit or on preemption, and the job requeues itself until it is done.
#
#   sbatch --nodes 4 --gpus-per-node 4 --cpus-per-gpu 8 jobs/run.sbatch factor train ratings.h5 -o model.h5
#
# The program is $LODE, else build/lode in the folder of submission, else the one installed with this script,
# else the one on the PATH, else the one built in this script's checkout.
# Resources, account, partition and time are sbatch's own options; the ranks share the cores they are given.
# The site file, $LODE_SITE or ~/.config/lode/site.sh, is sourced first if there is one: it loads modules.
#SBATCH --job-name=lode
#SBATCH --requeue
#SBATCH --open-mode=append
site=${LODE_SITE:-${XDG_CONFIG_HOME:-$HOME/.config}/lode/site.sh}
# shellcheck source=/dev/null
if [[ -n ${LODE_SITE:-} || -e $site ]]; then source "$site" || exit 2; fi
set -euo pipefail
readonly STOPPED=75

[[ -n ${SLURM_JOB_ID:-} ]] || { echo "run.sbatch: submit this with sbatch" >&2 && exit 2; }

lode=${LODE:-}
if [[ -z $lode ]]; then
  # This is a copy in the spool folder. Slurm names the original, and some versions add its arguments.
  script=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o | head -n 1) || true
  script=${script%" $*"}
  [[ $script == /* ]] || script=${SLURM_SUBMIT_DIR:-.}/$script
  here=$(dirname "$(realpath -m -- "$script")")
  case $here in
    */share/lode/jobs) places=("${here%/share/lode/jobs}/bin/lode" lode) ;;
    *) places=(lode "$here/../build/lode") ;;
  esac
  for place in "${SLURM_SUBMIT_DIR:-.}/build/lode" "${places[@]}"; do
    if lode=$(command -v "$place"); then break; fi
  done
fi
[[ -n $lode ]] || { echo "run.sbatch: lode is not in build/, with this script or on the PATH; set LODE" >&2 && exit 2; }

# An exclusive job is given all of a node's GPUs, so the number asked for comes first. It may be TYPE:COUNT.
gpus=${SLURM_GPUS_PER_NODE:-${SLURM_GPUS_ON_NODE:-0}}
gpus=${gpus##*:}
ranks=$((gpus > 0 ? gpus : 1))
cpus=$(tr , '\n' <<<"$SLURM_JOB_CPUS_PER_NODE" | sed 's/(.*//' | sort -n | head -n 1)
export SLURM_CPUS_PER_TASK=$((cpus > ranks ? cpus / ranks : 1))
placement=(--ntasks=$((ranks * SLURM_JOB_NUM_NODES)) --ntasks-per-node="$ranks" --cpus-per-task="$SLURM_CPUS_PER_TASK")
if ((cpus < ranks)); then placement+=(--overcommit); fi

checkpoint='' output='' has_limit='' reads_pipe='' previous=''
for word in "$@"; do
  case $previous in
    --checkpoint) checkpoint=$word ;;
    -o | --output) output=$word ;;
    --report) ;;
    *) if [[ $word == - || -p $word || -c $word ]]; then reads_pipe=yes; fi ;;
  esac
  case $word in
    --checkpoint=*) checkpoint=${word#*=} ;;
    --output=*) output=${word#*=} ;;
    -o?*) output=${word#-o} ;;
    --time-limit*) has_limit=yes ;;
  esac
  previous=$word
done
if [[ $output == - || (-e $output && ! -f $output) ]]; then output=''; fi

# A checkpoint needs input that can be read again, and a file for results that are written as they come.
saving=()
folder=$(dirname -- "${output:-.}")
if [[ -z $checkpoint && $("$lode" "${@:1:2}" --help 2>/dev/null) == *--checkpoint* ]]; then
  if [[ -z $reads_pipe && -w $folder && (-n $output || $1 == factor || $2 == phase || " $* " == *" --count-only "*) ]]; then
    checkpoint=$folder/lode-$SLURM_JOB_ID.checkpoint
    saving=(--checkpoint "$checkpoint")
  else
    echo "run.sbatch: this job cannot resume; for that it needs plain input files, and -o" >&2
  fi
fi
if [[ -n $checkpoint && -z $has_limit ]]; then
  end=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs "$SLURM_JOB_ID" --format %e | head -n 1) || true
  now=$(date +%s)
  if [[ $end =~ ^[0-9]+$ ]]; then saving+=(--time-limit "$((end > now ? end - now : 0))s"); fi
fi

# Slurm signals the ranks itself, and this script has to outlive them. A signal for it alone is passed on.
trap : TERM
trap 'scancel --signal=USR1 "$SLURM_JOB_ID"' USR1
# Every rank sees all of its node's GPUs, which NCCL needs, and takes one by its place on the node.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit "${placement[@]}" "$lode" "${@:1:2}" "${saving[@]}" "${@:3}" <&0 &
step=$!
while kill -0 $step 2>/dev/null; do wait $step || true; done
wait $step && status=0 || status=$?
((status == STOPPED)) || exit "$status"

# A job that was cancelled stays so, and one that Slurm is requeueing needs no help.
state=$(scontrol --oneliner show job "$SLURM_JOB_ID")
if [[ $state =~ JobState=(RUNNING|TIMEOUT|PREEMPTED)|Reason=TimeLimit ]]; then
  echo "run.sbatch: requeueing job $SLURM_JOB_ID after run $((${SLURM_RESTART_COUNT:-0} + 1))" >&2
  scontrol requeue "$SLURM_JOB_ID" || echo "run.sbatch: submit the command again with --checkpoint $checkpoint" >&2
fi
exit $STOPPED
