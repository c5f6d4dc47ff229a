#!/usr/bin/env bash
# annex_reconstruct when it is killed, when the disk is full, on a poor capture and, if a third argument
# names it, under mpiexec.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

make_capture photos 4 320
# The reports hold times, and the database's pages depend on its history.
content() {
  (cd "$1" && find . -type f ! -name 'report.*' ! -name database.db ! -name .annex-files -print0 | sort -z | xargs -0 md5sum)
}

annex_reconstruct photos -o whole >log 2>&1
grep -q '^4 of 4 photographs are in the model' log
grep -q 'open whole/report.html' log
whole=$(content whole)

# Each run gets a little longer than the last, until one ends by itself.
milliseconds=20
until timeout --foreground -s KILL "${milliseconds}e-3" annex_reconstruct photos -o killed >log 2>&1; do
  # An earlier run may have been killed just after it finished, and this one among its hidden files.
  if [[ -e killed/transforms.json ]]; then [[ $(content killed | grep -vF /.annex-unfinished/) == "$whole" ]]; fi
  milliseconds=$((milliseconds * 5 / 4))
  ((milliseconds < 60000))
done
[[ $(content killed) == "$whole" ]]

(
  ulimit -f 8
  refuses 'cannot be written' annex_reconstruct whole/distorted/database.db --photographs photos -o whole
)
[[ $(content whole) == "$whole" ]]

annex_reconstruct whole/distorted/database.db -o models >log 2>&1
cmp {whole,models}/distorted/sparse/0/images.bin
[[ ! -e models/images ]]
annex_reconstruct photos -o bare --no-images >log 2>&1
[[ -e bare/distorted/sparse/0/images.bin && ! -e bare/images ]]

if [[ -n ${3:-} ]]; then
  allow_mpi_here
  "$3" -n 2 annex_reconstruct photos -o shared >log 2>&1
  [[ $(content shared) == "$whole" ]]
fi

exits_with_3() {
  local status=0
  annex_reconstruct "$1" -o poor >log 2>&1 || status=$?
  ((status == 3))
}
for i in 1 2 3 4 5; do echo text >"photos/$i.jpg"; done
exits_with_3 photos
grep -q 'Only 4 of 9 photographs.*overlap' log
mkdir still
for i in 1 2 3; do cp photos/00.jpg "still/$i.jpg"; done
exits_with_3 still
grep -q 'only turned or stood still' log
