#!/usr/bin/env bash
# Uses annex_search as a person would.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=test/apps/search_common.sh
source "$sources/search_common.sh"

mkdir -p tree/deep
printf 'abstracted [x,y] -v' >tree/a
printf 'A\0C\0T\0E\0D\0\033[2J' >tree/deep/b
ln -s .. tree/deep/loop

gives 0 "0:abstracted 5:acted" -e acted -e abstracted -e abstractedness -e acted tree/a
gives 0 "11:[x,y] 17:-v" -e '[x,y]' -e -v tree/a
gives 0 "0:61 6? 5:61 6?" -x '61 6?' <tree/a
gives 0 "tree/a:5:acted tree/deep/b:0:acted (UTF-16LE)" -i --utf16 -e acted tree
gives 0 "tree/a:1 -:0" -c -e acted tree/a - </dev/null
gives 0 '10:\x1b[2J' -e $'\033[2J' tree/deep/b
gives 0 '{"path": "tree/a", "offset": 5, "pattern": "acted"}' --json -e acted tree/a
gives 0 "0:89 50 4E 47 0D 0A 1A 0A # PNG" -f "$data/file-signatures.txt" <(head -c 99 "$data/shapes.png")
echo acted | tee '[a,b]' >./-c
gives 0 "[a,b]:0:acted -c:0:acted" -e acted '[a,b]' -- -c
gives 0 '{"path": "-", "offset": 0, "pattern": "\u001b\"\\xff"}' --json -e $'\033"\xff' < <(printf '\033"\xff')
gives 0 "0:[[aa]]" -e '[[aa]]' <<<'[[aa]]'
gives 2 "" -e acted --unknown tree/a
grep -q -- "--unknown is no option" log
annex_search --help | grep -q -- --utf16
gives 1 "" -e absent tree
gives 1 0 -c -e absent tree/a

gives 2 "tree/a:5:acted" -e acted missing tree/a
grep -q "missing: No such file" log
printf 'fine\r\nhex: 4G\r\n' >list
gives 2 "" -f list tree/a
grep -q "list: line 2: " log
gives 2 "" -e '' tree/a
grep -q "is empty" log
gives 2 "" tree/a
gives 2 "" -e acted out
grep -q "is also the output" log

# One occurrence in UTF-16 is one hit, at its start.
wide() {
  printf '%s' "$2" | iconv -f UTF-8 -t "$1"
}
gives 0 "8:key (UTF-16LE)" --utf16 -e key < <(wide UTF-16LE 'the key is')
gives 0 "8:key (UTF-16BE)" --utf16 -e key < <(wide UTF-16BE 'the key is')
gives 0 "9:key (UTF-16LE)" --utf16 -e key < <(printf '\1' && wide UTF-16LE 'the key is')
gives 0 "11:key (UTF-16BE)" --utf16 -e key < <(printf '\1\xfe\xff' && wide UTF-16BE 'the key is')
gives 0 "2:ключ (UTF-16LE)" -i --utf16 -e ключ < <(wide UTF-16LE 'оКЛЮЧи')
gives 0 "1" -c --utf16 -e k < <(wide UTF-16LE 'a k b')
gives 0 '{"path": "-", "offset": 0, "pattern": "ab", "encoding": "UTF-16LE", "context_offset": 0, "context": "610062002e"}' \
  --json --utf16 -C 1 -e ab < <(wide UTF-16LE ab.)
gives 0 '5:acted   00000003  74 72 61 63 74 65 64 20 5b                       |tracted [|' -C 2 -e acted tree/a

cat >rules.yar <<'RULES'
rule Marker { strings: $a = "ACTED" nocase $b = { 61 [1-4] 63 } $c = /x.y/ condition: all of them }
RULES
# shellcheck disable=SC2016  # the dollars are YARA's
gives 0 '5:ACTED # Marker:$a' -f rules.yar <(printf 'ab---acted')
# shellcheck disable=SC2016
grep -qF 'Marker:$c is left out' log
printf '# Types\n\tdoc\tn\t100\tAB?T\\x72\tend\n' >scalpel.conf
gives 0 '0:41 42 ?? 54 72 # doc' -f scalpel.conf tree/a
