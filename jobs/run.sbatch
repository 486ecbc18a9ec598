#!/usr/bin/env bash
# Runs any lode command under Slurm, with one rank per GPU or, without GPUs, one per node.
#
#   sbatch --nodes 4 --gpus-per-node 4 --cpus-per-gpu 8 jobs/run.sbatch factor train ratings.h5 -o model.h5
#
# The program is $LODE, else build/lode in the folder of submission, else the one on the PATH.
# Resources, account, partition and time are sbatch's own options; the ranks share the cores they are given.
#SBATCH --job-name=lode
set -euo pipefail

if [[ -n ${LODE:-} ]]; then
  lode=$LODE
elif [[ -x ${SLURM_SUBMIT_DIR:-.}/build/lode ]]; then
  lode=${SLURM_SUBMIT_DIR:-.}/build/lode
elif ! lode=$(command -v lode); then
  echo "run.sbatch: lode is not in build/ or on the PATH; set LODE, or run jobs/setup" >&2
  exit 2
fi
[[ -n ${SLURM_JOB_ID:-} ]] || { echo "run.sbatch: submit this with sbatch" >&2 && exit 2; }

# An exclusive job is given all of a node's GPUs, so the number asked for comes first. It may be TYPE:COUNT.
gpus=${SLURM_GPUS_PER_NODE:-${SLURM_GPUS_ON_NODE:-0}}
gpus=${gpus##*:}
ranks=$((gpus > 0 ? gpus : 1))
cpus=$(tr , '\n' <<<"$SLURM_JOB_CPUS_PER_NODE" | sed 's/(.*//' | sort -n | head -n 1)
export SLURM_CPUS_PER_TASK=$((cpus > ranks ? cpus / ranks : 1))
placement=(--ntasks=$((ranks * SLURM_JOB_NUM_NODES)) --ntasks-per-node="$ranks" --cpus-per-task="$SLURM_CPUS_PER_TASK")
if ((cpus < ranks)); then placement+=(--overcommit); fi

# Every rank sees all of its node's GPUs, which NCCL needs, and takes one by its place on the node.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit "${placement[@]}" "$lode" "$@"
