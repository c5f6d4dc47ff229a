#!/usr/bin/env bash
# annex_reconstruct's page in the Chromium that the third argument names.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

make_capture photos 4 320
mv photos/00.jpg 'photos/<img src=x onerror=document.body.remove()>.jpg'
mkdir 'photos/<!--<script><'
echo text >'photos/<!--<script></script>'$'\xff.jpg'
annex_reconstruct photos -o scene >log 2>&1

# Acts as a user would, and puts what it sees into the title.
cat scene/report.html - >page.html <<'END'
<script>
const drawn = () => pen.getImageData(0, 0, canvas.width, canvas.height).data.join();
const send = (type, values) => canvas.dispatchEvent(new MouseEvent(type, values));
const first = drawn();
send("pointermove", { buttons: 1, movementX: 60 });
dragged = 0;
const turned = drawn() !== first;
const box = canvas.getBoundingClientRect();
send("click", { clientX: box.left + dots[1][0], clientY: box.top + dots[1][1] });
find("img").onload = () => document.title = [turned, find("figcaption").textContent, find("img").naturalWidth > 100, document.images.length];
</script>
END
"$3" --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile \
  --window-size=1000,800 --dump-dom "file://$PWD/page.html" 2>/dev/null | grep -v 'type="application/json"' >log
grep -q '<title>true,02.jpg,true,1</title>' log
grep -q '4 of 5 photographs are in the model' log
grep -qF '<td>&lt;img src=x onerror=document.body.remove()&gt;.jpg</td>' log
grep -qF '<td>&lt;!--&lt;script&gt;&lt;/script&gt;' log
