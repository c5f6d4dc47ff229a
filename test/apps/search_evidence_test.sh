#!/usr/bin/env bash
# annex_search on disk images, pipes and folders. A third argument says that E01 images can be read.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=test/apps/search_common.sh
source "$sources/search_common.sh"

# plant FILE OFFSET TEXT
plant() {
  printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# Hits at both ends, across a block of the program's, and across the parts of a split image.
head -c 9437184 <(seq 1 2000000) >disk
offsets=(0 1048576 3145725 4194301 9437178)
for offset in "${offsets[@]}"; do plant disk "$offset" Ledger; done
hits=$(printf '%s:Ledger\n' "${offsets[@]}" | paste -sd' ')
gives 0 "$hits" -e Ledger disk
gives 0 "$hits" -e Ledger < <(cat disk)
gives 0 "0:Ledger 1048576:Ledger" -e Ledger --align 512 disk
gives 0 "5:Ledger 0:absent" -e Ledger -e absent --summary disk
gives 0 "$(tr -cd 1 <disk | wc -c)" -c -e 1 disk

mkdir parts
split -b 3145728 -a 3 --numeric-suffixes=1 disk parts/disk.
gives 0 "$hits" -e Ledger parts/disk.001
gives 0 "parts/disk.001:5" -c -e Ledger parts/disk.00?
gives 0 "parts/disk.001:5" -c -e Ledger parts
gives 0 "2" -c --raw -e Ledger parts/disk.001
rm parts/disk.002
gives 2 "parts/disk.001:2 parts/disk.003:1" -c -e Ledger parts
grep -q "disk.002: this part of a split image is missing" log

gives 2 "0:Ledger 1048576:Ledger" -e Ledger parts/disk.001

# Numbered files that are no image.
printf 'one more Led' >notes.001
printf 'ger, Ledger' >notes.002
gives 0 "notes.002:5:Ledger" -e Ledger notes.00?

printf 'QFI\xfb Ledger' >parts/vm
gives 0 "5:Ledger" -e Ledger parts/vm
grep -q "in the QCOW format" log
gives 1 "" -e Ledger < <(gzip <disk)
grep -q "compressed by gzip" log

# A hit shows while the pipe is open, and only once.
mkfifo pipe
annex_search -e Ledger -e 'Ledger of the year' pipe >live &
exec 3>pipe
printf 'the Ledger' >&3
for _ in {1..200}; do [[ -s live ]] || sleep 0.05; done
[[ $(<live) == 4:Ledger ]]
printf ' of the year' >&3
exec 3>&-
wait
[[ $(paste -sd' ' live) == '4:Ledger 4:Ledger of the year' ]]

# No match spans two files.
mkdir many
for i in {100..399}; do printf 'ger %s Led' "$i" >"many/$i"; done
gives 0 "many/234:4:234 many/399:4:399" -e Ledger -e 234 -e 399 many

[[ -n ${3:-} ]] || exit 0
mv disk disk.raw
ewfacquire -u -q -f encase6 -c fast -S 1MiB -t image disk.raw >log 2>&1
[[ -e image.E02 ]]
gives 0 "$hits" -e Ledger image.E01
gives 0 "image.E01:5" -c -e Ledger image.E0?
gives 1 0 -c --raw -e $'\n1000\n1001\n' image.E01
ewfacquire -u -q -f encase6 -c none -S 1MiB -t ten disk.raw >log 2>&1
[[ -e ten.E09 ]]
gives 0 "$hits" -e Ledger ten.E01
plant image.E02 500000 'damage to a chunk'
gives 2 "0:Ledger 1048576:Ledger 3145725:Ledger 4194301:Ledger" -e Ledger image.E01
grep -q "cannot be read at offset .*skip errors" log
gives 0 "$hits" -e Ledger --skip-errors image.E01
grep -q "skipped 32768 bytes from offset" log
rm image.E02
annex_search -e Ledger image.E01 >out 2>log || [[ $? == 2 ]]
grep -qE "missing|cannot open" log
