#!/usr/bin/env bash
# annex_colmap when it is killed, when the disk is full and, if a third argument names it, under
# mpiexec.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

mkdir -p photos/more
for name in shapes shapes-turned tiles tiles-turned; do
  cp "$data/$name.png" photos
  cp "$data/$name.png" photos/more
done
printf 'no image' >photos/$'bro\e[2Jken.JPG'
options=(photos --max-image-size 256)
content() {
  sqlite3 "$1" 'PRAGMA integrity_check' .dump | md5sum
}

annex_colmap "${options[@]}" -o whole.db --plot matrix.png >log 2>&1
grep -qF 'left out bro\x1b[2Jken.JPG: is damaged' log
grep -q '^images: 8,' log
grep -q '^verified pairs: .* of 28 tried' log
grep -q '^connected groups: 2, of 4, 4 images' log
grep -q PNG matrix.png
whole=$(content whole.db)

# Each run gets a little longer than the last, until one ends by itself.
milliseconds=20
until timeout --foreground -s KILL "${milliseconds}e-3" annex_colmap "${options[@]}" -o killed.db >log 2>&1; do
  [[ $(sqlite3 killed.db 'PRAGMA integrity_check') == ok ]]
  milliseconds=$((milliseconds * 5 / 4))
  ((milliseconds < 60000))
done
[[ $(content killed.db) == "$whole" ]]

kilobytes=$(($(stat -c %s whole.db) * 3 / 4 / 1024))
(
  ulimit -f $kilobytes
  refuses 'What was stored is kept' annex_colmap "${options[@]}" -o full.db
)
annex_colmap "${options[@]}" -o full.db >log 2>&1
[[ $(content full.db) == "$whole" ]]

refuses 'max image size 256, not 3200' annex_colmap photos -o whole.db
refuses guided annex_colmap "${options[@]}" -o whole.db --no-guided
refuses 'among the photographs' annex_colmap photos -o new.db --plot photos/more/matrix.png
refuses 'is already an input or an output' annex_colmap photos -o new.png --plot new.png
refuses 'its folder does not exist' annex_colmap photos -o nowhere/new.db
refuses 'nowhere: No such file' annex_colmap nowhere -o new.db
[[ ! -e new.db ]]

[[ -n ${3:-} ]] || exit 0
allow_mpi_here
# Tasks of one pair and a cache of four images make the ranks fetch features.
options+=(--max-features 131072)
annex_colmap "${options[@]}" -o one.db >log 2>&1
"$3" -n 3 annex_colmap "${options[@]}" --memory 256 -o three.db >log 2>&1
[[ $(content three.db) == "$(content one.db)" ]]
[[ $(grep -c '^images: 8,' log) == 1 ]]
refuses 'max features 8192, not 131072' "$3" -n 2 annex_colmap "${options[@]}" -o whole.db
