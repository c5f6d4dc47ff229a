# shellcheck shell=bash
# Starts a test of the programs, in an empty folder. Each test takes the arguments BIN and DATA.
set -euo pipefail
PATH=$(realpath "$1"):$PATH
# shellcheck disable=SC2034  # for the tests
data=$(realpath "$2")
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
