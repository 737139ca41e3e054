#!/usr/bin/env bash
# Runs one job under Slurm, and requeues it when its time runs out. With ssst on your PATH:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 \
#     --time=4:00:00 launch/slurm.sh train --source=videos --workdir=runs/mine
# Give one task per GPU. Do not use --gpus-per-task: JAX needs to see all of a node's GPUs.
# Tasks decode videos and JPEGs on their own cores, so divide a node's cores among them.
#SBATCH --job-name=ssst
#SBATCH --cpus-per-task=8
#SBATCH --requeue
#SBATCH --signal=TERM@120
#SBATCH --open-mode=append
set -uo pipefail

# The signal reaches the tasks and not this script. They save, and exit with 128 + SIGTERM.
# Since Slurm 22.05, srun may not inherit --cpus-per-task, and would give each task one core.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" ssst "$@" --distributed
status=$?
if ((status == 143)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
