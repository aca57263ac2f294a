#!/usr/bin/env bash
# Compares a build of corrflow with the reference model and the reported cases in ../shared, if that folder is there.
#
#   scripts/conformance.sh PROGRAM COUNT   checks the fixed cases, and COUNT random ones as streams and as batches
set -euo pipefail
program=$(realpath "${1:?the program to check}") count=${2:?the number of random cases}
cd "$(dirname "$0")/.."
source scripts/common.sh

shared=../shared
if [[ ! -d $shared/conformance ]]; then
    say "Skipped the conformance check, because there is no $shared/conformance."
    exit
fi

compare() { python3 "$shared/conformance/check.py" "$program" "$@"; }

# The reported cases mostly wait for live runs, so the checks run in two queues.
{ python3 "$shared/cases/check.py" "$program" && compare --random "$count" --batch; } &
status=0
compare "$shared"/conformance/cases/*/*.toml --random "$count" || status=$?
compare --random $((count * 3 / 5)) --operators chain || status=$?
wait $! || status=$?
exit "$status"
