#!/usr/bin/env bash
# Uses annex_hmm as a person would.
# shellcheck source=test/apps/hmm_data.sh
source "$(dirname "$0")/hmm_data.sh"
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"
make_sequences >data.csv

annex_hmm train data.csv --states 3 --mixtures 2 --left-to-right --iterations 7 -o model.yml 2>log
grep -q 'iteration 7 of 7' log
annex_hmm score model.yml data.csv >scores.csv
[[ $(head -1 scores.csv) == sequence,log_likelihood && $(wc -l <scores.csv) == 13 ]]
annex_hmm decode model.yml data.csv >log
[[ $(awk -F, 'NR > 1 && $3 == int($2 / 10)' log | wc -l) == 360 ]]

# The same table, saved in other ways.
same_scores() {
  annex_hmm score model.yml /dev/stdin >log
  cmp log scores.csv
}
sed 's/,/;/g; s/\./,/g; s/$/\r/; 1s/.*/\xef\xbb\xbf\U&/' data.csv | same_scores
(printf 'Levels by sequence\nmade in 2026\n\n' && tr , '\t' <data.csv && echo) | same_scores
awk -F, '{ print (NR == 1 ? "" : NR) "," $3 ",\"" $1 "\"," $2 }' data.csv | same_scores
awk '{ print (NR == 1 ? -1 : (NR - 2) % 30), $0 }' data.csv | sort -sn | cut -d' ' -f2 | same_scores
(head -100 data.csv && sed '2,100d' data.csv) | same_scores
cp model.yml 'model?.yml'
annex_hmm score 'model?.yml' data.csv | cmp - scores.csv
awk '{ print (NR == 1 ? "Unnamed: 0.1,Unnamed: 0" : NR "," NR) "," $0 }' data.csv >pandas.csv
annex_hmm train pandas.csv --states 2 -o pandas.yml >log 2>&1
grep -qx 'features: level, noise' log

# Neither a row nor a title is taken for the header.
for text in 'sequence,level,noise\nSequence 1,1,1\nsequence,2,2' \
  'Levels by sequence and noise\n2026\nsequence level noise\na 1 1\nsequence 2 2'; do
  printf '%b\n' "$text" | annex_hmm score model.yml /dev/stdin >log
  [[ $(wc -l <log) == 3 ]]
done

# Names stay text.
printf 'sequence,level,noise\n"=1+""2"",3",1,1\n\033[2J,1,1\n-4,1,1\n' >names.csv
annex_hmm score model.yml names.csv >log
grep -qF "\"'=1+\"\"2\"\",3\"," log
grep -qF '\x1b[2J,' log
grep -q '^-4,' log

printf 'sequence,symbol\na,0\na,2\na,2\n' >symbols.csv
annex_hmm train symbols.csv --categorical --states 2 -o symbols.json >log 2>&1
printf 'sequence,symbol\nb,1\n' | annex_hmm score symbols.json /dev/stdin | grep -qx 'b,-inf'

chmod 600 pandas.yml
annex_hmm train data.csv --states 2 -o pandas.yml >log 2>&1
[[ $(stat -c %a pandas.yml) == 600 ]]

cp model.yml before.yml
: >empty.yml
refuses "empty.yml: is empty" annex_hmm score empty.yml data.csv
refuses "does not start with %YAML" annex_hmm score data.csv model.yml
sed '5s/,[^,]*$/,inf/' data.csv >inf.csv
head -c 900 model.yml >cut.yml
refuses "inf.csv: line 5: noise is 'inf'" annex_hmm train inf.csv --states 2 -o model.yml
refuses "states is 0" annex_hmm train data.csv --states 0 -o model.yml
refuses "choose among level, noise" annex_hmm train data.csv --states 2 --categorical -o model.yml
refuses "line 2: 0." annex_hmm train data.csv --states 2 --categorical --columns level -o model.yml
printf '%s\n' START a b a b b a a b a b b a >start.txt
refuses "--header or --no-header" annex_hmm train start.txt --states 2 -o model.yml
printf 'Dear reader\nthese are words\n' >words.txt
refuses "has no column of numbers or symbols" annex_hmm train words.txt --header --states 2 -o model.yml
refuses "must end in .yml" annex_hmm train data.csv --states 2 -o model.txt
refuses "the model needs a column level" annex_hmm score model.yml symbols.csv
refuses "cut.yml: " annex_hmm score cut.yml data.csv
cmp model.yml before.yml

# Two values with a deviation of 1 have the log-likelihood -1 - log(2 pi), wherever they lie.
printf 'sequence,time\na,1700000001\na,1700000003\n' >times.csv
annex_hmm train times.csv --states 1 -o times.yml >log
grep -q 'log-likelihood -2.8378' log
