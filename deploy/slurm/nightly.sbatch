#!/bin/bash
# From the project's deploy folder, with mcda and dask on the PATH:
#   sbatch slurm/nightly.sbatch /shared/lidar/nightly.toml
# Each task is one Dask worker. The configuration's folder must be on a shared file system.
#SBATCH --job-name=mcda-nightly
#SBATCH --ntasks=32
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=08:00:00
#SBATCH --dependency=singleton
set -euo pipefail

config=$(realpath --no-symlinks "${1:?name the configuration}")
private=$(mktemp --directory "$(dirname "$config")/.mcda-job-XXXXXX")
started=()
# Workers go first: without their scheduler they are slow to stop.
stop() {
    for process in "${started[@]}"; do
        kill "$process" 2>/dev/null || true
        wait "$process" || true
    done
    rm -r "$private"
}
trap stop EXIT

# Other users share these nodes, and without TLS any of them could run code as you.
"$SLURM_SUBMIT_DIR/make-certificates.sh" "$private/tls"
tls=(--tls-ca-file "$private/tls/ca.pem" --tls-cert "$private/tls/cert.pem"
    --tls-key "$private/tls/key.pem")
node=(--protocol tls --no-dashboard --dashboard-address 127.0.0.1:0 "${tls[@]}")
address="tls://$SLURMD_NODENAME:${MCDA_PORT:-$((20000 + SLURM_JOB_ID % 10000))}"
# Tasks hold nothing that could be spilled, so a paused worker would never resume.
export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False

dask scheduler --host "$address" "${node[@]}" &
started=($! "${started[@]}")
srun --kill-on-bad-exit=0 dask worker "$address" --nthreads 1 --death-timeout 300 \
    --memory-limit "${SLURM_MEM_PER_CPU}MiB" "${node[@]}" &
started=($! "${started[@]}")

mcda nightly "$config" --scheduler "$address" --cluster-timeout 300 "${tls[@]}" --json
