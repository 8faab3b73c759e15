#!/usr/bin/env bash
# Installs iicll with every extra into .venv, at the versions in constraints.txt, and runs the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[local,cluster,dev]"
exec .venv/bin/python -m pytest "$@"
