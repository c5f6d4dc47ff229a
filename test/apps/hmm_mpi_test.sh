#!/usr/bin/env bash
# Two ranks train the model that one does. The third argument is mpiexec.
# shellcheck source=test/apps/hmm_data.sh
source "$(dirname "$0")/hmm_data.sh"
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"
make_sequences >data.csv

allow_mpi_here
options=(data.csv --states 3 --mixtures 2 --iterations 5)
annex_hmm train "${options[@]}" -o 0.yml >log 2>&1
annex_hmm score 0.yml data.csv >0.csv
for ranks in 1 2; do
  "$3" -n $ranks annex_hmm_mpi "${options[@]}" -o $ranks.yml >log 2>&1
  annex_hmm score $ranks.yml data.csv >$ranks.csv
  paste -d, 0.csv $ranks.csv >log
  [[ $(awk -F, 'NR > 1 && ($2 - $4) ^ 2 < 1e-8' log | wc -l) == 12 ]]
done
