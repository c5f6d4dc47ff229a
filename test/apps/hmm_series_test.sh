#!/usr/bin/env bash
# annex_hmm on plain time series and on FASTA, and the many ways in which a table is saved.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

# Spells of ten days at two levels, the higher of which is above a thousand.
awk 'BEGIN {
  print "date,site,flow,level"
  for (i = 0; i < 84; ++i) {
    high = int(i / 10) % 2
    printf "2021-%02d-%02d,weir,%.2f,%.3f\n", 1 + i / 28, 1 + i % 28, 500 + 1000 * high + i * 37 % 101,
      3 * high - 1 + i * 13 % 17 / 20
  }
}' >data.csv
annex_hmm train data.csv --states 1-3 --restarts 3 --plot plot.png -o model.yml >log 2>&1
grep -qx 'features: flow, level' log
grep -q '^ *2 .*chosen' log
grep -q PNG plot.png
annex_hmm decode model.yml data.csv >log
[[ $(head -1 log) == sequence,frame,state,date,site && $(sed -n 12p log) == 1,10,?,2021-01-11,weir ]]
[[ $(annex_hmm decode model.yml data.csv --segments | cut -d, -f2 | xargs) == "start $(seq -s ' ' 0 10 80)" ]]
annex_hmm posteriors model.yml data.csv --filter >log
[[ $(head -1 log) == sequence,frame,state_0,state_1,date,site && $(grep -c 1.000000 log) == 84 ]]

# Trains on the standard input, and compares the likelihood and the number of frames.
fit_of() {
  annex_hmm train /dev/stdin --states 2 -o other.yml "$@" 2>log | sed -n 's/, trained in.*;//p'
}
same_fit() {
  [[ $(fit_of "$@") == "$expected" ]]
}
expected=$(fit_of <data.csv)
[[ $expected == '84 frames in 1 sequences'* ]]
thousands() {
  sed -E "s/([,;])1([0-9]{3}[.,][0-9]+)/\1\"1$1\2\"/"
}
thousands , <data.csv | same_fit
sed 's/,/;/g; s/\./,/g' data.csv | thousands . | same_fit
sed 's/,/;/g; s/\./,/g' data.csv | thousands ' ' | same_fit
sed -E 's/,-([0-9.]+)$/,(\1)/' data.csv | same_fit
sed -E 's/,-([0-9.]+)$/,−\1/' data.csv | same_fit
(printf 'River flow\nStation,1234\nExported by,me\n\n' && cat data.csv && printf '\nSource: a gauge\n') | same_fit
sed '1a,,m3/s,m' data.csv | same_fit
sed '1d' data.csv | same_fit
tr , ' ' <data.csv | same_fit
sed '1s/^/year,month,/; 2,$s/^\(....\)-\(..\)/\1,\2,&/' data.csv | same_fit
awk '{ print (NR == 1 ? "" : NR ",") $0 }' data.csv | same_fit
sed '1s/$/,other/; 2,$s/$/,7/' data.csv | same_fit --columns Flow,level
(cat data.csv && echo Total,,1,2 && echo Mean,,3,4) | same_fit
grep -q 'line 86: left out as a summary' log
awk -F, '{ print $3 "," $4; a += $3; b += $4 } END { printf "%.2f,%.3f\n", a, b }' data.csv >sums.csv
refuses "line 86: this row may be a total" annex_hmm train sums.csv --states 2 -o model.yml
[[ $(fit_of --all-rows <sums.csv) == '85 frames'* ]]

# A first row that could be data is never dropped.
for first in 0 NA 0.5; do
  [[ $( (echo "$first" && seq 0.25 0.5 9) | fit_of) == '19 frames'* ]]
done
cut -d, -f3,4 data.csv | sed '1s/.*/0,1/' >bare.csv
refuses "--header or --no-header" annex_hmm train bare.csv --states 2 -o model.yml
same_fit --header <bare.csv
[[ $(fit_of --no-header <bare.csv) == '85 frames'* ]]
sed '1d; 2s/,[^,]*$/,ice/' data.csv >spoilt.csv
refuses "--header or --no-header" annex_hmm train spoilt.csv --states 2 -o model.yml

sed '1a10d,5s,14n,14n' data.csv | same_fit
sed '1aTicker,,ABC,ABC\nDate,,,' data.csv | same_fit
sed '1s/.*/date,site,2019,2020/' data.csv | same_fit
sed '40aJanuary Total,,9,9' data.csv | same_fit
# Neither a name nor a column that is mostly 0 is left out.
awk 'BEGIN { print "sequence,wait_time"; for (i = 0; i < 90; ++i) print (i < 30 ? 7203 : i < 60 ? "SUM" : "max") "," (i % 13 == 5) }' >names.csv
[[ $(fit_of <names.csv) == '90 frames in 3 sequences'* ]]
[[ $( (echo word && for i in {1..60}; do echo "light rain" && ((i == 40)) && echo 1984 || echo sun; done) | fit_of --header) == '120 frames'* ]]

expected=$(fit_of --columns flow <data.csv)
cut -d, -f3 data.csv | same_fit
cut -d, -f3 data.csv | tr . , | same_fit
cut -d, -f3 data.csv | sed 1d | same_fit

sed '5s/,[^,]*$/,/; 9s/,[^,]*$/,NA/' data.csv >gaps.csv
annex_hmm train gaps.csv --states 2 --tied -o gaps.yml >log
grep -qx 'missing values: 2' log
sed '60,$s/weir/mill/' data.csv >sites.csv
annex_hmm train sites.csv --states 2 --sequence site -o sites.yml >log
[[ $(annex_hmm score sites.yml sites.csv | cut -d, -f1 | xargs) == 'sequence weir mill' ]]
annex_hmm train data.csv --states 1 -o one.yml >log
annex_hmm classify data.csv one.yml model.yml | grep -q '^1,model.yml,'

sed '2s/,[^,]*$/,about 3/' data.csv >dirty.csv
refuses "line 2: level is 'about 3'" annex_hmm train dirty.csv --states 2 -o model.yml
printf 'day;count\nmon;1,234\ntue;987\n' >unclear.csv
refuses "in '1,234' the comma may mark decimals or thousands" annex_hmm train unclear.csv --states 1 -o model.yml
refuses "there is no column depth; the columns are date" annex_hmm train data.csv --columns depth --states 2 -o model.yml
refuses "line 2: -1.000 is not a count" annex_hmm train data.csv --poisson --states 2 -o model.yml
refuses "is not a number or a range" annex_hmm train data.csv --states 6-2 -o model.yml
gzip -k data.csv
refuses "is compressed" annex_hmm train data.csv.gz --states 2 -o model.yml

# A stretch that is rich in G and C between two that are not.
awk 'BEGIN {
  print ">phage complete genome"
  srand(1)
  for (i = 1; i <= 6000; ++i) {
    printf "%s", substr(i > 2000 && i <= 4000 ? "GGGCCCAT" : "aaatttgc", 1 + int(8 * rand()), 1)
    if (i % 70 == 0) print ""
  }
  print "NNN"
}' >genome.fa
annex_hmm train genome.fa --states 2 --plot plot.png -o genome.yml >log
grep -qx 'missing values: 3' log
annex_hmm decode genome.yml genome.fa --segments >log
[[ $(wc -l <log) == 4 && $(tail -1 log) == phage,[34][09]??,6003,? ]]
(echo position,base && sed 1d genome.fa | grep -o . | awk '{ print NR "," $0 }') >genome.csv
[[ $(fit_of <genome.csv) == "$(fit_of <genome.fa)" ]]
[[ $(annex_hmm score genome.yml <(printf '>a\nACRY\n')) == "$(annex_hmm score genome.yml <(printf '>a\nACNN\n'))" ]]
refuses "the model has no symbol 'U'" annex_hmm score genome.yml <(printf '>rna\nACGU\n')
refuses "has letters, but the model takes numbers" annex_hmm score model.yml genome.fa

(echo conc && echo '<0.01' && seq 60 | rev) >bounded.csv
refuses "<0.01" annex_hmm train bounded.csv --states 2 -o bounded.yml
