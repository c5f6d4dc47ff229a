# shellcheck shell=bash
# Starts a test of the programs, in an empty folder. Each test takes the arguments BIN and DATA.
set -euo pipefail
PATH=$(realpath "$1"):$PATH
# shellcheck disable=SC2034  # for the tests
data=$(realpath "$2")
# shellcheck disable=SC2034  # for the tests
sources=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO"; cat log' ERR
cd "$work" || exit

# refuses WORDS COMMAND...: the command fails and says WORDS.
refuses() {
  local words=$1
  shift
  if "$@" >log 2>&1; then return 1; fi
  grep -qF -- "$words" log
}

# Open MPI's settings for a container with one core and no ssh.
allow_mpi_here() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_plm=isolated OMPI_MCA_btl=self,vader
}
