find_package(benchmark REQUIRED)

add_library(annex_timing STATIC support/timing.cpp)
target_include_directories(annex_timing PUBLIC .)
target_link_libraries(annex_timing PUBLIC annex::core annex_fixtures benchmark::benchmark)
annex_set_warnings(annex_timing)
if(ANNEX_WITH_CUDA)
  target_compile_definitions(annex_timing PRIVATE ANNEX_WITH_CUDA)
  target_link_libraries(annex_timing PRIVATE CUDA::cudart_static)
endif()

if(ANNEX_BUILD_features2d_gpu)
  annex_add_program(perf_features2d_gpu
    SOURCES features2d_gpu/main.cpp features2d_gpu/matcher_perf.cpp features2d_gpu/sift_perf.cpp
    LIBRARIES annex::features2d_gpu annex_timing)
  annex_add_program(perf_sift_curve
    SOURCES features2d_gpu/sift_curve.cpp
    LIBRARIES annex::features2d_gpu annex_timing ${ANNEX_OPENCV_GEOMETRY})
endif()

if(ANNEX_BUILD_video_gpu)
  annex_add_program(perf_video_gpu SOURCES video_gpu/video_perf.cpp LIBRARIES annex::video_gpu annex_timing)
endif()

if(ANNEX_BUILD_video_gpu AND ANNEX_BUILD_geometry_gpu)
  foreach(library annex opencv)
    annex_add_program(perf_odometry_${library} SOURCES ../samples/odometry.cpp
      LIBRARIES annex::video_gpu annex::geometry_gpu annex_fixtures)
  endforeach()
  target_compile_definitions(perf_odometry_opencv PRIVATE USE_OPENCV)
endif()

if(ANNEX_BUILD_geometry_gpu)
  annex_add_program(perf_geometry_gpu SOURCES geometry_gpu/two_view_perf.cpp
    LIBRARIES annex::geometry_gpu annex_timing)
  annex_add_program(perf_pose SOURCES geometry_gpu/pose_perf.cpp LIBRARIES annex::geometry_gpu annex_timing)
endif()

if(ANNEX_BUILD_matching_gpu)
  annex_add_program(perf_matching_gpu
    SOURCES matching_gpu/tensor_perf.cpp
    LIBRARIES annex::matching_gpu annex_timing)
  target_include_directories(perf_matching_gpu PRIVATE ../modules/matching_gpu/internal)
endif()

if(ANNEX_BUILD_collection_gpu)
  annex_add_program(perf_collection_gpu SOURCES collection_gpu/collection_perf.cpp
    LIBRARIES annex::collection_gpu annex_timing)
endif()

if(ANNEX_BUILD_hmm_gpu)
  annex_add_program(perf_hmm_gpu SOURCES hmm_gpu/hmm_perf.cpp LIBRARIES annex::hmm_gpu annex_timing)
endif()

if(ANNEX_BUILD_linalg_gpu)
  annex_add_program(perf_linalg_gpu SOURCES linalg_gpu/cholesky_perf.cpp
    LIBRARIES annex::linalg_gpu annex_cholesky_reference annex_timing)
  annex_add_program(perf_cholesky_study SOURCES linalg_gpu/launch_study.cpp
    LIBRARIES annex::linalg_gpu)
  if(ANNEX_WITH_CUDA)
    target_compile_definitions(perf_linalg_gpu PRIVATE ANNEX_WITH_CUDA)
    target_link_libraries(perf_linalg_gpu PRIVATE CUDA::cusolver CUDA::cudart_static)
  endif()
endif()

if(TARGET annex_bal)
  annex_add_program(perf_bundle_gpu SOURCES bundle_gpu/bundle_perf.cpp
    LIBRARIES annex_bal annex_bundle_problems annex_timing)
endif()

if(ANNEX_BUILD_sfm_gpu)
  annex_add_program(perf_sfm_gpu SOURCES sfm_gpu/sfm_perf.cpp LIBRARIES annex_survey annex_timing)
endif()

if(ANNEX_BUILD_search_gpu)
  annex_add_program(perf_search_gpu SOURCES search_gpu/search_perf.cpp search_gpu/workloads.cpp
    LIBRARIES annex::search_gpu annex_timing)
  annex_use_if_found(perf_search_gpu HYPERSCAN hs/hs.h hs)
  annex_use_if_found(perf_search_gpu YARA yara.h yara)
endif()

if(ANNEX_BUILD_optim_gpu)
  annex_add_program(perf_optim_gpu SOURCES optim_gpu/optim_perf.cpp
    LIBRARIES annex::optim_gpu annex_timing)
  annex_add_program(perf_optim_speedup SOURCES optim_gpu/speedup.cpp
    LIBRARIES annex::optim_gpu annex_timing)
  add_library(perf_bbob_bridge MODULE optim_gpu/bbob_bridge.cpp)
  target_include_directories(perf_bbob_bridge PRIVATE ../test)
  target_link_libraries(perf_bbob_bridge PRIVATE annex::optim_gpu)
  annex_set_warnings(perf_bbob_bridge)
endif()

if(ANNEX_HAS_ALL_MODULES)
  annex_add_program(perf_scaling SOURCES scaling.cpp LIBRARIES annex_jobs annex_timing)
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(perf DEPENDS ${programs})
