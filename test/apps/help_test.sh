#!/usr/bin/env bash
# Every program gives its version, and a help without the parser's notation.
programs=$(realpath "$1")
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

for path in "$programs"/annex_*; do
  program=${path##*/}
  "$program" --version >log
  grep -q "^$program (cvannex) [0-9]" log
  "$program" --help >log
  grep -q -- --version log
  if grep -E 'INT|FLOAT|:[A-Z{]|[a-z]\{' log | grep -v OFFSET:PATTERN; then false; fi
done
