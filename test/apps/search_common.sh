# shellcheck shell=bash
# What the tests of annex_search share.

# gives STATUS OUTPUT ARGUMENT...: the lines of the output are joined by spaces.
gives() {
  local status=0
  annex_search "${@:3}" >out 2>log || status=$?
  [[ $status == "$1" && $(paste -sd' ' out) == "$2" ]] || { cat out >>log && false; }
}
