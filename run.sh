#!/usr/bin/env bash
# Runs a study file, by default the quick start. The first time, it installs iicll into .venv.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
[ -x "$root/.venv/bin/iicll" ] || {
  "${PYTHON:-python3}" -m venv "$root/.venv"
  "$root/.venv/bin/pip" install --quiet --editable "$root"
}
[ $# -gt 0 ] || set -- "$root/chain.toml"
exec "$root/.venv/bin/python" -m simulation run "$@"
