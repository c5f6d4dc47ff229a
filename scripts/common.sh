# shellcheck shell=bash
# What the scripts share: installing packages and building. Source it; do not run it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${ANNEX_BUILD_DIR:-$root/build}
# shellcheck disable=SC2034  # for the scripts
tools=${XDG_CACHE_HOME:-$HOME/.cache}/cvannex
# On a miss ccache then runs the compiler alone, without the preprocessor first.
export CCACHE_DEPEND=1

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Scripts that run side by side take turns, since apt-get fails if another is at work.
apt_get() {
  as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get "$@"
}

update_package_lists() {
  apt_get update -qq
}

# Installs those of the named Debian packages that are missing, saying which.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. Needed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  update_package_lists
  apt_get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_from_conda FOLDER ARGUMENT...: makes an environment, unless it is there.
install_from_conda() {
  [[ -e $1/conda-meta/history ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${*:2}" >&2
    return 1
  fi
  echo "Installing from conda-forge into $1: ${*:2}"
  micromamba create -y -q -c conda-forge -p "$@"
}

# install_from_pypi FOLDER REQUIREMENT...: makes a virtual environment, unless it is there.
install_from_pypi() {
  [[ -e $1/complete ]] && return
  echo "Installing from PyPI into $1: ${*:2}"
  python3 -m venv "$1"
  "$1/bin/pip" install -q --disable-pip-version-check "${@:2}"
  touch "$1/complete"
}

# Sets `python_packages` to an environment that can build, test and check the Python package.
install_python_packages() {
  python_packages=$tools/python-$(cksum <"$root/python/requirements.txt" | cut -d ' ' -f 1)
  install_packages python3-venv python3-dev
  install_from_pypi "$python_packages" -r "$root/python/requirements.txt"
}

# install_nvjpeg_header FOLDER CUDA_MAJOR: for a toolkit without nvJPEG. Fails if the header is not
# needed or cannot be had; the build goes on without.
install_nvjpeg_header() {
  local toolkit
  toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
  [[ ! -e $toolkit/include/nvjpeg.h && ! -e /usr/include/nvjpeg.h ]] || return 1
  compgen -G "$toolkit/targets/*/include/nvjpeg.h" >/dev/null && return 1
  install_from_conda "$1" --no-deps "libnvjpeg-dev=$2"
}

# Sets `options` to CMake's arguments for this machine's ccache and CUDA.
choose_build_options() {
  if ! command -v nvcc >/dev/null && [[ -x /usr/local/cuda/bin/nvcc ]]; then
    PATH=/usr/local/cuda/bin:$PATH
  fi
  options=()
  if command -v ccache >/dev/null; then
    options+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache)
  fi
  if [[ $(nvcc --version 2>/dev/null) =~ release\ (1[2-9]) ]]; then
    options+=(-DANNEX_WITH_CUDA=ON)
    local nvjpeg=$tools/nvjpeg-${BASH_REMATCH[1]}
    if install_nvjpeg_header "$nvjpeg" "${BASH_REMATCH[1]}"; then
      options+=(-DANNEX_NVJPEG_HEADERS="$(dirname "$nvjpeg"/targets/*/include/nvjpeg.h)")
    fi
    nvidia-smi -L >/dev/null 2>&1 ||
      echo "No NVIDIA GPU with a driver was found, so the CPU back end runs. For CUDA see doc/install.md."
  else
    options+=(-DANNEX_WITH_CUDA=OFF)
    echo "No nvcc 12 or later was found, so only the CPU back end is built. For CUDA, install the"
    echo "toolkit from https://developer.nvidia.com/cuda-downloads and run this again (doc/install.md)."
  fi
}

# Installs what the build needs and configures it. Arguments go to CMake.
configure() {
  install_packages g++ cmake ninja-build libopencv-dev libeigen3-dev libcli11-dev \
    libgtest-dev libbenchmark-dev libsqlite3-dev libjpeg-dev libtiff-dev libexif-dev libheif-dev \
    nlohmann-json3-dev zlib1g-dev pkg-config ccache
  local options
  choose_build_options
  [[ -e $build/CMakeCache.txt ]] || options+=(-G Ninja)
  cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}" "$@"
}

# Builds the named targets, or all.
compile() {
  cmake --build "$build" --parallel "$(nproc)" --target "${@:-all}"
}

# Arguments go to CTest.
# shellcheck disable=SC2120
run_tests() {
  ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
}
