#!/usr/bin/env bash
# Runs one job on every host of a Cloud TPU pod, from your own machine.
#   export TPU_NAME=pod ZONE=europe-west4-b PROJECT_ID=mine
#   launch/tpu_pod.sh install 'ssst-jax[tpu] @ git+https://example.org/ssst-jax.git'
#   launch/tpu_pod.sh train --data_dir=gs://bucket/data --workdir=gs://bucket/runs/mine
# PYTHON names another version than 3.14, or an interpreter on the pod.
# Paths are read on the pod. After a preemption, install again and repeat the command.
set -euo pipefail
: "${1:?usage: tpu_pod.sh install REQUIREMENT | COMMAND [flags]}"

if [[ $1 == install ]]; then
  # The images' own Python is 3.10, which is too old. uv fetches another, with no need of root.
  command="python3 -m pip install --quiet --upgrade --target=ssst-uv uv"
  command+=" && ssst-uv/bin/uv venv --clear --python=$(printf %q "${PYTHON:-3.14}") ssst-env"
  command+=" && ssst-uv/bin/uv pip install --python=ssst-env $(printf %q "${2:?}")"
else
  command="ssst-env/bin/ssst $(printf '%q ' "$@")--distributed"
fi

exec gcloud compute tpus tpu-vm ssh "${TPU_NAME:?}" \
  --zone="${ZONE:?}" --project="${PROJECT_ID:?}" --worker=all --command="$command"
