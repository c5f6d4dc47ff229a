# shellcheck shell=bash
# Builds and runs the samples as a project of their own.
outside=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../samples")

# matches_images PROGRAM
matches_images() {
  local count
  count=$("$1" "$outside"/../data/shapes{,-turned}.png)
  echo "$1: $count"
  ((${count% matches} > 200))
}

# builds_outside FOLDER CMAKE_OPTION...
builds_outside() {
  cmake -S "$outside" -B "$1" --log-level=WARNING "${@:2}"
  cmake --build "$1" --parallel "$(nproc)" --target match_images
  matches_images "$1/match_images"
}
