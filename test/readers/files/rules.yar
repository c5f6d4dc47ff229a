import "pe"
rule A : b { // c
 strings:
  $a = "ру\x41" wide nocase
  $b = { 72 [1-9] (6C | 65 ~?0 [2] 41) 20 }
  $c = /a/i
 condition: all of them }
