annex_add_module(hmm_gpu
  SOURCES
    src/centring.cpp
    src/corpus.cpp
    src/gaussians.cpp
    src/hmm.cpp
    src/model.cpp
    src/model_file.cpp
    src/sampling.cpp
    src/update.cpp
    src/cpu/emitter.cpp
    src/cpu/engine.cpp
    src/cpu/transitions.cpp
    src/training/baum_welch.cpp
    src/training/clustering.cpp
    src/training/estimates.cpp
    src/training/initializer.cpp
    src/training/sample.cpp
    src/training/trial.cpp
  CUDA_SOURCES
    src/cuda/engine.cpp
    src/cuda/members.cpp
    src/cuda/pass.cpp
    src/cuda/chain/backtrace.cu
    src/cuda/chain/counts.cu
    src/cuda/chain/forward_backward_log.cu
    src/cuda/chain/forward_backward_scaled.cu
    src/cuda/chain/forward_backward_wide.cu
    src/cuda/chain/plan.cpp
    src/cuda/chain/route.cpp
    src/cuda/chain/smoothing.cu
    src/cuda/chain/transition_counts_scaled.cu
    src/cuda/chain/transition_counts_wide.cu
    src/cuda/chain/viterbi_dense.cu
    src/cuda/chain/viterbi_pruned.cu
    src/cuda/emissions/direct.cu
    src/cuda/emissions/double_densities.cu
    src/cuda/emissions/double_moments.cu
    src/cuda/emissions/emitters.cpp
    src/cuda/emissions/expansion.cpp
    src/cuda/emissions/half_polynomials.cu
    src/cuda/emissions/observations.cu
    src/cuda/emissions/symbol_counts.cu)
target_link_libraries(annex_hmm_gpu PUBLIC annex::core)
# Lets the marked sums vectorise. It needs no OpenMP library.
set_source_files_properties(src/cpu/emitter.cpp
  PROPERTIES COMPILE_OPTIONS -fopenmp-simd COMPILE_DEFINITIONS ANNEX_HMM_SIMD
    SKIP_PRECOMPILE_HEADERS ON)
