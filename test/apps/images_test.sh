#!/usr/bin/env bash
# Uses annex_sift and annex_match as a person would.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"
cp "$data/shapes.png" a.png
cp "$data/shapes-turned.png" b.png

is_png() {
  [[ $(head -c 4 "$1" | tail -c 3) == PNG ]]
}

for program in annex_sift annex_match; do
  "$program" --help >log
  grep -q -- --fast log
  refuses "is required" "$program"
done

# One image.
annex_sift a.png -o a.yml --draw drawn.png >log
count=$(awk '/keypoints in/ { print $1 }' log)
((count > 500))
grep -q '^keypoints:' a.yml
grep -A3 '^descriptors:' a.yml | tr -d ' \n' | grep -q "rows:${count}cols:128dt:f"
is_png drawn.png
annex_sift a.png -o a.JSON --fast --bytes --root --upright --max-features 50 >log
grep -q '^50 keypoints' log
grep -q '"dt": "u"' a.JSON

# Bad input leaves the earlier output whole.
cp a.yml before.yml
echo text >broken.png
refuses "missing.png: No such file" annex_sift missing.png -o a.yml
refuses "broken.png: is damaged" annex_sift broken.png -o a.yml
refuses "is not an image" annex_sift before.yml -o a.yml
cmp a.yml before.yml
refuses "must end in .yml" annex_sift a.png -o a.txt
refuses "folder does not exist" annex_sift a.png -o nowhere/a.yml
refuses "already an input" annex_sift a.png --draw ./a.png
refuses 'odd\x1b[2J.png' annex_sift $'odd\e[2J.png'
refuses "ANNEX_BACKEND is 'metal'" env ANNEX_BACKEND=metal annex_sift a.png

# A folder: a bad file is reported, and the rest are done.
mkdir photos
refuses "has no images" annex_sift photos
cp a.png broken.png before.yml photos
cp b.png "photos/z z.PNG"
refuses "skipped broken.png" annex_sift photos -o features
grep -q '^2 images, .* 1 skipped' log
cmp features/a.png.yml a.yml
[[ $(find features -type f | wc -l) == 2 && -s "features/z z.PNG.yml" ]]

# A video of three grey frames, where this build can read one.
{
  echo 'YUV4MPEG2 W64 H48 F25:1 Ip A1:1 C420jpeg'
  for _ in 1 2 3; do
    echo FRAME
    head -c $((64 * 48)) a.png
    head -c $((64 * 48 / 2)) /dev/zero | tr '\0' '\200'
  done
} >clip.y4m
if annex_sift clip.y4m -o frames >log 2>&1; then
  grep -q '^3 frames' log
  grep -q '^descriptors:' frames/frame-000002.yml
else
  grep -q 'this build cannot read video' log
fi

# Matching: nine in ten rows of the CSV agree with the printed homography.
annex_match a.png b.png --csv matches.csv -o matches.png >log
is_png matches.png
[[ $(head -n 1 matches.csv) == query,train,x1,y1,x2,y2,score ]]
grep -q "^matches: $(($(wc -l <matches.csv) - 1)) " log
awk -F, -v matrix="$(tail -n 3 log | xargs)" '
  BEGIN { split(matrix, h, " ") }
  NR > 1 {
    w = h[7] * $3 + h[8] * $4 + h[9]
    if (((h[1] * $3 + h[2] * $4 + h[3]) / w - $5) ^ 2 + ((h[4] * $3 + h[5] * $4 + h[6]) / w - $6) ^ 2 < 9) good++
  }
  END { exit !(good > 300 && good > 0.9 * NR) }' matches.csv

printf 'P5 2 2 255\n1234' >tiny.pgm
echo earlier >appended
annex_match a.png b.png --csv /dev/stdout >>appended
[[ $(head -n 1 appended) == earlier ]]
grep -q '^back end' appended
grep -E '^[0-9]+,|^query,' appended | cmp - matches.csv

annex_match a.png tiny.pgm --csv none.csv -o none.png >log
grep -q 'homography: none' log
[[ $(wc -l <none.csv) == 1 ]]
refuses "broken.png: is damaged" annex_match a.png broken.png
refuses "already an input" annex_match a.png b.png -o b.png

# Each of these tests keeps some of the matches of the one before, and no train keypoint twice.
earlier=matches.csv
for flags in --mutual --both-ways '--both-ways --max-distance 100'; do
  # shellcheck disable=SC2086  # several flags
  annex_match a.png b.png $flags --csv "kept$flags.csv" >log
  (($(wc -l <"kept$flags.csv") > 20 && $(wc -l <"kept$flags.csv") < $(wc -l <"$earlier")))
  [[ -z $(cut -d, -f2 "kept$flags.csv" | sort | uniq -d) ]]
  earlier=kept$flags.csv
done

# The other models. The second image is a warp of the first, so the scene is planar.
annex_match a.png b.png --model affine --threshold 10 >log
[[ $(grep -A 9 '^affine:' log | wc -w) == 7 ]]
annex_match a.png b.png --model fundamental -o lines.png >log
is_png lines.png
grep -q '^scene: nearly planar' log
annex_match --model essential --camera 500,160,120 a.png b.png >log
awk '/^angle:/ { angle = $2 } END { exit !(angle > 15 && angle < 25) }' log
refuses "needs --model essential" annex_match a.png b.png --camera 500
refuses "a camera is f" annex_match a.png b.png --model essential --camera 500,3
for model in homography affine fundamental essential; do
  annex_match a.png "$data/tiles.png" --model $model --ratio 0.95 -o none.png >log
  grep -q "^$model: none" log
done
annex_match a.png b.png --contrast-threshold 0.9 >log
grep -q '^keypoints: 0 and 0' log

# Tensor matching of a repeated pattern.
annex_match "$data/tiles.png" "$data/tiles-turned.png" --method tensor --compare both.png >log
is_png both.png
awk '/^matches:/ { all = $2 } /^inliers:/ { good = $2 } END { exit !(good > 300 && good > 0.95 * all) }' log

# Point sets. The second is the first turned, doubled and in reverse order.
printf 'x,y\n0,0\n4.5,1\n1,3\n7,8\n2,9\n9,2\n5,5.5\n' >p.csv
printf 'x,y\n-11,10\n-4,18\n-18,4\n-16,14\n-6,2\n-2,9\n0,0\n' >q.csv
annex_match p.csv q.csv --method tensor --csv clean.csv -o points.png >log
is_png points.png
[[ $(cut -d, -f1,2 clean.csv | xargs) == "query,train 0,6 1,5 2,4 3,3 4,2 5,1 6,0" ]]
printf '\xef\xbb\xbfSurvey, May\r\n\r\nname;" Y";X\r\n"a;""b";0;0\r\n;;\r\nc;1;4,5\r\nd;3;1\r\ne;8;7\r\nf;9;2\r\ng;2;9\r\nh;5,5;5' >saved.CSV
annex_match saved.CSV q.csv --method tensor --csv saved-out.csv >log
cmp clean.csv saved-out.csv
named() {
  awk -v last="$1" '{ print (NR == 1 ? "name" : NR == 8 ? last : "p" NR) "," $0 }' p.csv
}
named Max >named.csv
annex_match named.csv q.csv --method tensor --csv saved-out.csv >log
cmp clean.csv saved-out.csv
named Total >named.csv
refuses "line 8: this row may be a total" annex_match named.csv q.csv --method tensor
annex_match named.csv q.csv --method tensor --all-rows --csv saved-out.csv >log
cmp clean.csv saved-out.csv
refuses "need --method tensor" annex_match p.csv q.csv
refuses "both be images or both" annex_match p.csv a.png --method tensor
printf 'x,y\n1,2\n3,oops\n' >bad.csv
refuses "bad.csv: line 3: y is 'oops'" annex_match bad.csv q.csv --method tensor
printf 'x;y\n1,234;2\n' >bad.csv
refuses "thousands" annex_match bad.csv q.csv --method tensor
printf 'u,v\n1,2\n' >bad.csv
refuses "columns x and y" annex_match bad.csv q.csv --method tensor
