#!/usr/bin/env bash
# Runs one job as N processes on this machine, joined over loopback.
#   launch/local.sh 2 train --source=videos --workdir=runs/mine
# One process already uses every accelerator, so this is for trying multi-host runs on CPUs.
set -euo pipefail
count=${1:?usage: local.sh N COMMAND [flags]}
shift

pids=()
for ((id = 0; id < count; id++)); do
  JAX_PLATFORMS=${JAX_PLATFORMS:-cpu} ssst "$@" \
    --coordinator="127.0.0.1:${PORT:-29511}" --process_count="$count" --process_id="$id" &
  pids+=("$!")
done
trap 'kill -TERM "${pids[@]}" 2>/dev/null || true' TERM INT

status=0
for pid in "${pids[@]}"; do
  # A signal ends a wait early. Wait again, so that the process can finish saving.
  until wait "$pid"; do
    result=$?
    kill -0 "$pid" 2>/dev/null || { status=$result && break; }
  done
done
exit "$status"
