#!/usr/bin/env bash
# Installs a build, moves the result, and uses it. The arguments are BUILD, DATA and the compiler.
build=$(realpath "$1")
# shellcheck source=test/package/outside.sh
source "$(dirname "$0")/outside.sh"
# shellcheck source=test/apps/common.sh
source "$(dirname "$0")/../apps/common.sh"

cmake --install "$build" --prefix "$work/first" >log
mv first moved
lib=$(dirname "$(find "$work/moved" -name libannex_core.so -o -name libannex_core.a)")

builds_outside by-cmake -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_CXX_COMPILER="$3" \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CUDA_ARCHITECTURES=75 >log 2>&1
cmake --build by-cmake --parallel "$(nproc)" >log 2>&1
# prints WORDS SAMPLE ARGUMENT...
prints() {
  "by-cmake/$2" "${@:3}" >log
  grep -qF "$1" log
}
prints '100 white' gpu_mat
prints '100 inliers' find_homography
prints '30 right' match_points
prints ' verified pairs among 4' make_database "$data" samples.db
prints 'inliers' read_database samples.db
"$build/bin/make_capture" photos 3 320
prints '0 photographs left out' reconstruct_scene photos scene
prints '0 0 0' odometry photos 280 160 120 path.png
prints 'cost' adjust_model scene/sparse/0 adjusted
prints 'frame 400' find_regimes
prints '[999, 2, 3]' fit_curves
prints 'PNG at 0' search_file "$data/shapes.png"
prints 'at 1.50' minimize

read -ra flags < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --cflags --libs cvannex-features2d_gpu)
"$3" -std=c++17 "$outside/match_images.cpp" -o by-pkgconfig -Wl,--as-needed "${flags[@]}" \
  -Wl,-rpath,"$lib" >log 2>&1
matches_images ./by-pkgconfig >log

moved/bin/annex_search -f moved/share/cvannex/file-signatures.txt "$data/shapes.png" >log
grep -q '^0:.*PNG' log
# No CUDA library is needed to start a program.
ldd by-pkgconfig moved/bin/annex_* >log
if grep -E "not found|libcudart|libcublas|libcusolver|$build" log; then false; fi
[[ -e $lib/libannex_core.so ]] || exit 0
grep -qE "libannex_core.so.0.[0-9]+ => .*moved/" log

for library in "$lib"/libannex_*.so; do readelf -d "$library" | grep -q NODELETE; done

# Nothing but our own namespace is exported, and its inner part only to the same release.
nm -DC --defined-only "$lib"/libannex_*.so | awk 'NF > 2 && $2 != "A"' | cut -d' ' -f3- >log
grep -q '^annex::SIFT::create.*@@ANNEX_0\.[0-9]*$' log
if grep -vE '^((typeinfo|typeinfo name|vtable) for )?annex::' log; then false; fi
if grep '^annex::detail' log | grep -v @@ANNEX_PRIVATE; then false; fi
