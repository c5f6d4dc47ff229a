annex_add_module(geometry_gpu
  SOURCES
    src/batch.cpp
    src/drop_in.cpp
    src/host_lists.cpp
    src/one_pair.cpp
    src/pose/batches.cpp
    src/pose/solve_pnp.cpp
    src/pose/triangulate_points.cpp
    src/recover_pose.cpp
  SEPARATE_SOURCES
    src/cpu/engine.cpp
    src/cpu/pose.cpp
  CUDA_SOURCES
    src/cuda/engine.cu
    src/cuda/essential.cu
    src/cuda/fundamental.cu
    src/cuda/pose.cu)
target_link_libraries(annex_geometry_gpu PUBLIC annex::core ${ANNEX_OPENCV_GEOMETRY})
target_compile_options(annex_geometry_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
