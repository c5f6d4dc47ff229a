#!/usr/bin/env bash
# Uses annex_optim and annex_register as a person would.
# shellcheck source=test/samples/common.sh
source "$(dirname "$0")/common.sh"

annex_optim Sphere --dims 5 --evaluations 30000 -o chart.png >log
[[ $(awk '/ cost / && $(NF - 3) < 1e-2' log | wc -l) == 5 && -s chart.png ]]
refuses "not in" annex_optim banana
refuses "populationSize is 2" annex_optim --population 2

# The second picture is the first turned by 20 degrees to the left, and shrunk.
annex_register "$data/shapes.png" "$data/shapes-turned.png" -o overlay.png >log 2>&1
if grep -q convincing log; then false; fi
awk '$1 == "angle:" { angle = $2 } $1 == "scale:" { scale = $2 }
  END { exit !((angle + 20) ^ 2 < 4 && scale > 0.7 && scale < 0.95) }' log
[[ -s overlay.png ]]
printf 'P5 2 2 255\n1234' >tiny.pgm
annex_register "$data/shapes.png" "$data/tiles.png" >log 2>&1
grep -q "found nothing convincing" log
refuses "tiny.pgm: must be at least 16 pixels" annex_register tiny.pgm tiny.pgm
