# shellcheck shell=bash
# Sourced from the repository's root. Installs what tests, linters and benchmarks use, once for each set of
# requirements, and puts it on PATH. All but Debian's packages goes into a cache outside the checkout.

for tool in cargo c++ python3 node npm micromamba; do
  if ! command -v "$tool" >/dev/null; then
    echo "$tool is needed and was not found; README.md lists what to install" >&2
    return 1
  fi
done

tools=${XDG_CACHE_HOME:-$HOME/.cache}/tickline-dev
mkdir -p "$tools"

# once LIST COMMAND...: runs the command unless it has run for this content of the list.
once() {
  local stamp
  stamp=$tools/done-$(cksum <"$1" | cut -d' ' -f1)
  [ -e "$stamp" ] || { flock "$tools" "${@:2}" && touch "$stamp"; }
}
listed() { grep -v '^#' "scripts/requirements/$1"; }

# debian_packages NAME: installs those in NAME.txt.
debian_packages() {
  local packages
  mapfile -t packages < <(listed "$1.txt")
  if dpkg --status "${packages[@]}" >/dev/null 2>&1; then return; fi
  if [ "$(id -u)" != 0 ]; then
    echo "The tests need these packages: sudo apt-get install ${packages[*]}" >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# conda_packages NAME OPTION...: installs those in NAME.txt into $tools/NAME.
conda_packages() {
  local packages
  mapfile -t packages < <(listed "$1.txt")
  once "scripts/requirements/$1.txt" micromamba create --quiet --yes "${@:2}" -p "$tools/$1" -c conda-forge "${packages[@]}"
}

debian_packages debian || return 1
[ -d "$tools/python" ] || python3 -m venv "$tools/python"
once scripts/requirements/python.txt "$tools/python/bin/pip" install --quiet -r scripts/requirements/python.txt
mapfile -t packages < <(listed npm.txt)
once scripts/requirements/npm.txt npm install --silent --prefix "$tools" "${packages[@]}"
conda_packages torch
conda_packages driver --no-deps
mapfile -t packages < <(listed interpreters.txt)
for package in "${packages[@]}"; do
  once <(echo "$package") \
    micromamba create --quiet --yes --no-deps -p "$tools/interpreters/${package% *}" -c conda-forge "${package#* }"
done

export PATH=$tools/python/bin:$tools/node_modules/.bin:$PATH
export NODE_PATH=$tools/node_modules
export TICKLINE_TEST_PYTHON=$tools/python/bin/python
export TICKLINE_TEST_TORCH_PYTHON=${TICKLINE_TEST_TORCH_PYTHON:-$tools/torch/bin/python}
export TICKLINE_TEST_INTERPRETERS=$tools/interpreters
export HF_HOME=${HF_HOME:-$tools/models}
export TICKLINE_TEST_LIBCUDA=$tools/driver/cuda-compat/libcuda.so.1
CUDA_HEADERS=$(python -c 'import nvidia; print(nvidia.__path__[0])')/cu13/include
export CUDA_HEADERS NVTX_HEADERS=$CUDA_HEADERS
ITT_SOURCE=$(cargo metadata --quiet --locked --format-version=1 | grep -oP '"manifest_path":"\K[^"]*/ittapi-sys-[^/]*')/c-library
export ITT_SOURCE
