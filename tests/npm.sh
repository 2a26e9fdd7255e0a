#!/usr/bin/env bash
# Runs npm on tests/package.json, with its packages installed. Without npm on the PATH, it takes conda-forge's.
set -euo pipefail
cd "$(dirname "$0")"

command -v npm >/dev/null || PATH="$(bash conda-env.sh nodejs)/bin:$PATH"
if [ ! node_modules/.installed -nt package.json ]; then
    npm install --no-package-lock --no-audit --no-fund --ignore-scripts >&2
    touch node_modules/.installed
fi
npm --silent "$@"
