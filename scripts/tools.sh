# shellcheck shell=bash
# Sourced from the repository's root. Installs the Python packages that tests, linters and benchmarks use
# into a cache outside the checkout, once for each set of requirements, and puts them on PATH.

for tool in cargo c++ python3 node npm; do
  if ! command -v "$tool" >/dev/null; then
    echo "$tool is needed and was not found; README.md lists what to install" >&2
    exit 1
  fi
done

requirements=(scripts/test-requirements.txt scripts/peer-requirements.txt)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tickline-dev/$(cat "${requirements[@]}" scripts/tools.sh | cksum | cut -d' ' -f1)
if [ ! -e "$tools/ready" ]; then
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet "${requirements[@]/#/--requirement=}"
  npm install --silent --prefix "$tools" eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0
  touch "$tools/ready"
fi
export PATH=$tools/bin:$tools/node_modules/.bin:$PATH
export NODE_PATH=$tools/node_modules
export TICKLINE_TEST_PYTHON=$tools/bin/python
NVTX_HEADERS=$(python -c 'import nvidia; print(nvidia.__path__[0])')/cu13/include
export NVTX_HEADERS
