#!/usr/bin/env bash
# Uses annex_cholesky as a person would.
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/common.sh"

# matrix KIND LINE...: writes m.mtx.
matrix() {
  printf '%s\n' "%%MatrixMarket matrix $1" "% a comment" "${@:2}" >m.mtx
}

# residual_within LOW HIGH OPTION...
residual_within() {
  annex_cholesky m.mtx "${@:3}" >log
  awk -v low="$1" -v high="$2" '$1 == "residual:" && $2 >= low && $2 <= high { ok = 1 }
    END { exit !ok }' log
}

matrix "coordinate real symmetric" "3 3 5" "1 1 4.1" "2 1 1.3" "2 2 3.7" "2 3 -0.9" "3 3 +2.3D0"
residual_within 0 1e-15
residual_within 1e-9 3e-7 --float --tune --tuning tuning.yml 2>progress
# The first count has no rate, as no time is known for it.
head -1 progress | grep -qx '1 of [0-9]* settings'
residual_within 1e-9 3e-7 --float --tuning tuning.yml
sed -i 's/.*/\U&\r\n/; s/ /\t/g; 1s/^/\xef\xbb\xbfA title\n/' m.mtx
residual_within 0 1e-15
matrix "array real symmetric" "3 3" 4 2 2 2 1 2
residual_within 0 1e-15
matrix "array real symmetric" "2 2" 4 1e-400 2
residual_within 0 1e-15
matrix "array integer general" "2 2" 4 2 2 2
residual_within 0 1e-15
for halves in "0.333333 0.333334" "0.3333 0.3334" "0.333333343 0.333333313"; do
  matrix "array real general" "2 2" 1 "${halves% *}" "${halves#* }" 0.5
  residual_within 0 1e-15
done

matrix "array real general" "2 2" 1 0.333333 0.3343 0.5
refuses "not symmetric" annex_cholesky m.mtx
matrix "array real symmetric" "2 2" 2 2 2
refuses "not positive definite: the pivot of row 2" annex_cholesky m.mtx
refuses "not positive definite in float: the pivot of row 2" annex_cholesky m.mtx --float
matrix "array real general" "2 2" 4 1 2 2
refuses "not symmetric: row 2 has 1 in column 1" annex_cholesky m.mtx
matrix "array real symmetric" "3 3" 4 2 2 1 1 2
refuses "not positive definite: the pivot of row 2" annex_cholesky m.mtx
matrix "coordinate real general" "30000 30000 1" "1 1 1"
refuses "row 2 has no positive diagonal" annex_cholesky m.mtx
matrix "coordinate real general" "2 2 2" "1 1 1" "3 2 1"
refuses "line 5: the row is 3" annex_cholesky m.mtx
matrix "coordinate real general" "2 2 3" "1 1 1" "2 2 1"
refuses "ends after 2 of its 3" annex_cholesky m.mtx
matrix "coordinate real general" "1 1 1" "1 1 nan"
refuses "line 4: 'nan' is not a finite" annex_cholesky m.mtx
matrix "coordinate complex general" "1 1 1" "1 1 1 0"
refuses "'complex' is not supported" annex_cholesky m.mtx
matrix "array real general" "2 3"
refuses "not square" annex_cholesky m.mtx
matrix "array real general" "1 1" 1e50
refuses "too large for float" annex_cholesky m.mtx --float
