#!/usr/bin/env bash
# Uses annex_bundle as a person would.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

# Three cameras in a row that see a grid of points, whose depths start wrong.
awk 'BEGIN {
  print 3, 25, 75
  for (p = 0; p < 25; p++) for (c = 0; c < 3; c++)
    print c, p, 500 * (p % 5 - 2 + c) / (6 + p % 3), 500 * (int(p / 5) - 2) / (6 + p % 3)
  for (c = 0; c < 3; c++) print 0, 0, 0, c, 0, 0, 500, 0, 0
  for (p = 0; p < 25; p++) print p % 5 - 2, int(p / 5) - 2, -7
}' >start.txt
is_solved() {
  awk -v field="$1" '$1 == "cost:" && $field < 1e-4 { ok = 1 } END { exit !ok }' log
}
annex_bundle start.txt -o end.txt >log 2>&1
is_solved 4
annex_bundle end.txt -o again.txt --iterations 0 >log 2>&1
is_solved 2
sed 's/ /\t/g; s/$/\r/; 1s/^/\xef\xbb\xbf/' start.txt >windows.txt
annex_bundle windows.txt -o same.txt >log 2>&1
cmp end.txt same.txt

head -90 start.txt >cut.txt
refuses 'cut.txt: line 91: ends where a point should be' annex_bundle cut.txt -o out.txt
sed '3s/^1/7/' start.txt >wrong.txt
refuses 'observation 1 is of image 7' annex_bundle wrong.txt -o out.txt
refuses 'is already an input' annex_bundle start.txt -o start.txt
mkdir -p sparse/0
refuses 'name its subfolder 0' annex_bundle sparse -o out
[[ ! -e out.txt ]]

mkdir rig
cp "$data"/../test/readers/files/{cameras,images,points3D}.txt rig
refuses 'name its folder' annex_bundle rig/cameras.txt -o out
echo '1 1 1 0 0 0 0 0 0 2 CAMERA 1 1 CAMERA 2 2' >rig/frames.txt
refuses "the model's rigs would be lost" annex_bundle rig -o rig/
annex_bundle rig -o free >log 2>&1
grep -q 'rigs are not kept' log
