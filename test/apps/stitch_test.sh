#!/usr/bin/env bash
# Uses annex_stitch as a person would.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

annex_stitch "$data"/shapes{,-turned}.png --scans --max-features 500 -o a.jpg >log
grep -q '^panorama: .* from 2 images' log
[[ $(head -c 2 a.jpg | od -An -tx1) == ' ff d8' ]]
printf 'P5 64 64 255\n%04096d' 0 >blank.pgm
annex_stitch blank.pgm "$data"/shapes{,-turned}.png --scans --method tensor -o b.png >log
grep -q '^left out.*: blank.pgm' log

refuses "no two of the images overlap" annex_stitch blank.pgm "$data/shapes.png" -o c.png
refuses "At least 2" annex_stitch blank.pgm -o c.png
refuses "is already an input" annex_stitch a.jpg b.png -o a.jpg
refuses "end the name in" annex_stitch a.jpg b.png -o c.txt
[[ ! -e c.png ]]
