#!/usr/bin/env bash
# Builds the wheel from the sdist, installs it in a clean environment outside the checkout, and tests it there.
# Usage: check_wheel.sh PYTHON lowest-direct|highest qt|pyside [TESTS...]
set -euo pipefail
python="$1" resolution="$2" binding="$3"
shift 3
root="$(cd "$(dirname "$0")/.." && pwd)"
uv="${UV:-$root/.venv/bin/uv}"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export WAVESEG_HOME="$scratch/home"

"$uv" build --quiet --python "$python" --out-dir dist "$root"
"$uv" venv --quiet --python "$python" .venv
# Only what pyproject.toml names counts as direct, so it is given beside the wheel.
"$uv" pip install --quiet --python .venv --only-binary :all: --resolution "$resolution" \
  --requirements "$root/pyproject.toml" --extra "$binding" dist/*.whl
.venv/bin/waveseg doctor

# The tests' own packages come afterwards, held to the versions that are installed.
"$uv" pip freeze --quiet --python .venv | grep == > installed.txt
"$uv" pip install --quiet --python .venv --constraints installed.txt --requirements "$root/pyproject.toml" --extra test
tar --extract --file dist/*.tar.gz --strip-components=1
rm -r src
[[ $# -gt 0 ]] || set -- tests/test_plugin.py tests/{annotations,cli,exports,slides,stored} tests/viewer/test_{main_job,threads}.py
# Old libraries use what the new ones beside them deprecate.
.venv/bin/pytest --quiet -W ignore::DeprecationWarning "$@"
