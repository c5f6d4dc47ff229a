#!/usr/bin/env bash
# Uses annex_optim and annex_register as a person would.
# shellcheck source=test/apps/common.sh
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

# Prints a part of a picture of discs. A crop must be found to the pixel.
discs() {
  awk -v left="$1" -v top="$2" -v width="$3" -v height="$4" 'BEGIN {
    print "P2", width, height, 255
    for (i = 0; i < 500; ++i) {
      u[i] = 400 * (i * 0.7548777 % 1); v[i] = 300 * (i * i * 0.5698403 % 1); size[i] = 30 + i * 37 % 200
    }
    for (y = top; y < top + height; ++y) {
      n = 0
      for (i = 0; i < 500; ++i) if ((y - v[i]) ^ 2 < size[i]) near[n++] = i
      for (x = left; x < left + width; ++x) {
        grey = 128
        for (k = 0; k < n; ++k) {
          i = near[k]
          if ((x - u[i]) ^ 2 + (y - v[i]) ^ 2 < size[i]) grey = i * 91 % 256
        }
        print grey
      }
    }
  }'
}
discs 0 0 400 300 >whole.pgm
discs 150 90 140 105 >crop.pgm
annex_register crop.pgm whole.pgm 2>&1 |
  awk '$1 == "scale:" { scale = $2 } $1 == "shift:" { miss = ($2 - 150) ^ 2 + ($3 - 90) ^ 2 }
    END { exit !((scale - 1) ^ 2 < 1e-4 && miss < 1) }'
