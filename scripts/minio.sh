#!/usr/bin/env bash
# Prints the path of a MinIO server for the tests of S3 storage, fetching conda-forge's if there is none.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

if have minio; then
    command -v minio
else
    conda_install minio minio-server || fail "MinIO is not on the PATH, and no conda tool could fetch it."
    echo "$cache/minio/bin/minio"
fi
