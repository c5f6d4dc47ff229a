find_package(GTest REQUIRED)
find_package(Eigen3 REQUIRED)
include(GoogleTest)

add_library(annex_test_main STATIC support/main.cpp)
target_link_libraries(annex_test_main PUBLIC GTest::gtest)
annex_set_warnings(annex_test_main)

# Each test adds its reason for skipping to a file, which CTest sums up at the end of a run.
set(skip_log "${PROJECT_BINARY_DIR}/skipped-tests.txt")
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/CTestCustom.cmake" @ONLY CONTENT [[
set(CTEST_CUSTOM_PRE_TEST "rm -f \"@skip_log@\"")
set(CTEST_CUSTOM_POST_TEST "bash \"@CMAKE_CURRENT_SOURCE_DIR@/support/report_skips.sh\" \"@skip_log@\"")
]])

# annex_add_tests(<folder> <source>...) makes test_<folder>, linked to the module of that name.
function(annex_add_tests module)
  list(TRANSFORM ARGN PREPEND "${module}/")
  annex_add_program(test_${module} SOURCES ${ARGN}
    LIBRARIES $<TARGET_NAME_IF_EXISTS:annex_${module}> annex_fixtures annex_test_main Threads::Threads)
  target_include_directories(test_${module} PRIVATE ../modules/core/internal)
  if(ANNEX_WITH_CUDA)
    target_compile_definitions(test_${module} PRIVATE ANNEX_WITH_CUDA)
    target_link_libraries(test_${module} PRIVATE CUDA::cudart_static)
  endif()
  # Optimising takes longer than running most tests.
  target_compile_options(test_${module}
    PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)
  gtest_discover_tests(test_${module} TEST_PREFIX ${module}. NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT "ANNEX_SKIP_LOG=${skip_log}")
endfunction()

# annex_add_program_test(<name> <argument>...) runs apps/<name>_test.sh.
function(annex_add_program_test name)
  if(ANNEX_BUILD_SAMPLES)
    add_test(NAME apps_${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/apps/${name}_test.sh"
      "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${PROJECT_SOURCE_DIR}/data" ${ARGN})
  endif()
endfunction()

annex_add_tests(core
  backend_test.cpp files_test.cpp foreign_memory_test.cpp gpu_mat_test.cpp math_test.cpp stream_test.cpp)
if(ANNEX_WITH_CUDA)
  target_sources(test_core PRIVATE core/sums.cu)
  target_compile_options(test_core PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
endif()

annex_add_program_test(help)

if(ANNEX_BUILD_scene)
  annex_add_tests(scene camera_test.cpp database_test.cpp model_test.cpp)
  target_include_directories(test_scene PRIVATE ../modules/scene/internal)
  target_link_libraries(test_scene PRIVATE annex_sqlite $<TARGET_NAME_IF_EXISTS:opencv_calib>)
endif()

if(ANNEX_BUILD_features2d_gpu)
  annex_add_tests(features2d_gpu
    corners_test.cpp
    drop_in_test.cpp
    matcher_api_test.cpp
    matcher_float_test.cpp
    matcher_pairs_test.cpp
    matcher_search_test.cpp
    sift_agreement_test.cpp
    sift_api_test.cpp
    sift_hard_input_test.cpp
    sift_modes_test.cpp
    sift_pipeline_test.cpp)
  target_link_libraries(test_features2d_gpu PRIVATE ${ANNEX_OPENCV_GEOMETRY}
    $<TARGET_NAME_IF_EXISTS:opencv_xfeatures2d>)
endif()

if(ANNEX_BUILD_video_gpu)
  annex_add_tests(video_gpu flow_test.cpp)
endif()

if(ANNEX_BUILD_geometry_gpu)
  annex_add_tests(geometry_gpu batch_test.cpp drop_in_test.cpp hard_input_test.cpp photographs_test.cpp
    pose_test.cpp robustness_test.cpp triangulation_test.cpp)
endif()

if(ANNEX_BUILD_matching_gpu)
  annex_add_tests(matching_gpu contraction_test.cpp images_test.cpp points_test.cpp)
  target_include_directories(test_matching_gpu PRIVATE ../modules/matching_gpu/internal)
  target_link_libraries(test_matching_gpu PRIVATE annex::geometry_gpu Eigen3::Eigen)
  annex_add_program_test(images)
  if(TARGET opencv_stitching)
    target_sources(test_matching_gpu PRIVATE matching_gpu/stitching_test.cpp)
    target_link_libraries(test_matching_gpu PRIVATE opencv_stitching)
    annex_add_program_test(stitch)
    if(ANNEX_BUILD_SAMPLES AND ANNEX_BUILD_PYTHON) # whose tests need the same packages
      add_test(NAME apps_real_files COMMAND "${Python_EXECUTABLE}" -B -m pytest -q
        "${CMAKE_CURRENT_SOURCE_DIR}/apps/real_files_test.py")
      set_tests_properties(apps_real_files PROPERTIES
        ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
    endif()
  endif()
endif()

if(ANNEX_BUILD_collection_gpu)
  add_library(annex_album STATIC collection_gpu/album.cpp collection_gpu/tagged_files.cpp)
  target_link_libraries(annex_album PUBLIC annex::collection_gpu annex_fixtures GTest::gtest annex_sqlite)
  target_compile_options(annex_album PRIVATE -O1)
  annex_set_warnings(annex_album)
  annex_add_tests(collection_gpu cameras_test.cpp files_test.cpp matching_test.cpp pairs_test.cpp
    resume_test.cpp video_test.cpp)
  target_link_libraries(test_collection_gpu PRIVATE annex_album)
  if(ANNEX_NVJPEG_HEADERS)
    set_source_files_properties(collection_gpu/files_test.cpp PROPERTIES
      COMPILE_DEFINITIONS ANNEX_WITH_NVJPEG)
  endif()
  annex_add_program_test(colmap "$<$<TARGET_EXISTS:annex_mpi>:${MPIEXEC_EXECUTABLE}>")
  set(ANNEX_PYCOLMAP_PYTHON "" CACHE FILEPATH "A Python with pycolmap, to test that COLMAP reads our databases")
  if(ANNEX_BUILD_SAMPLES AND ANNEX_PYCOLMAP_PYTHON)
    add_test(NAME colmap_reconstructs
      COMMAND "${ANNEX_PYCOLMAP_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/collection_gpu/reconstruct_test.py"
        $<TARGET_FILE:annex_colmap> "${PROJECT_SOURCE_DIR}/../shared/data")
    set_tests_properties(colmap_reconstructs PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

if(ANNEX_BUILD_hmm_gpu)
  annex_add_tests(hmm_gpu
    agreement_test.cpp api_test.cpp checks.cpp choice_test.cpp golden_test.cpp hard_input_test.cpp
    property_test.cpp speech_test.cpp)
  add_library(annex_hmm_reference STATIC reference/hmm.cpp)
  target_link_libraries(annex_hmm_reference PUBLIC annex_fixtures Eigen3::Eigen)
  annex_set_warnings(annex_hmm_reference)
  target_link_libraries(test_hmm_gpu PRIVATE annex_hmm_reference)
  annex_add_program_test(hmm)
  annex_add_program_test(hmm_series)
  if(TARGET annex_hmm_mpi)
    annex_add_program_test(hmm_mpi "${MPIEXEC_EXECUTABLE}")
  endif()
endif()

if(ANNEX_BUILD_linalg_gpu)
  annex_add_tests(linalg_gpu
    batch_test.cpp factor_test.cpp least_squares_test.cpp scale_test.cpp solve_test.cpp tuner_test.cpp)
  target_link_libraries(test_linalg_gpu PRIVATE annex_cholesky_reference)
  annex_add_program_test(cholesky)
endif()

if(ANNEX_BUILD_bundle_gpu)
  annex_add_tests(bundle_gpu adjuster_test.cpp)
  target_link_libraries(test_bundle_gpu PRIVATE annex_bundle_problems)
  get_target_property(references annex_bundle_problems INTERFACE_COMPILE_DEFINITIONS)
  if(ANNEX_WITH_CERES IN_LIST references)
    target_sources(test_bundle_gpu PRIVATE bundle_gpu/ceres_test.cpp)
  endif()
  annex_add_program_test(bundle)
endif()

if(ANNEX_BUILD_sfm_gpu)
  annex_add_tests(sfm_gpu dataset_test.cpp mapper_test.cpp)
  target_link_libraries(test_sfm_gpu PRIVATE annex_album annex_survey)
  annex_add_program_test(reconstruct "$<$<TARGET_EXISTS:annex_mpi>:${MPIEXEC_EXECUTABLE}>")
  find_program(ANNEX_CHROMIUM chromium)
  if(ANNEX_CHROMIUM AND NOT ANNEX_QUICK_BUILD)
    annex_add_program_test(page "${ANNEX_CHROMIUM}")
  endif()
  if(ANNEX_BUILD_SAMPLES AND ANNEX_PYCOLMAP_PYTHON)
    add_test(NAME others_open_the_dataset
      COMMAND "${ANNEX_PYCOLMAP_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/sfm_gpu/outside_test.py"
        $<TARGET_FILE:annex_reconstruct> "${PROJECT_SOURCE_DIR}/../shared/data")
    set_tests_properties(others_open_the_dataset PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

if(ANNEX_BUILD_search_gpu)
  annex_add_tests(search_gpu evidence_test.cpp gaps_test.cpp input_test.cpp matching_test.cpp
    signatures_test.cpp words_test.cpp)
  annex_use_if_found(test_search_gpu YARA yara.h yara)
  find_program(ANNEX_EWFACQUIRE ewfacquire)
  if(ANNEX_EWFACQUIRE)
    annex_add_program_test(search_evidence with-e01)
  else()
    annex_add_program_test(search_evidence)
  endif()
  annex_add_program_test(search)
endif()

if(ANNEX_BUILD_optim_gpu)
  annex_add_tests(optim_gpu
    api_test.cpp constraints_test.cpp definition_test.cpp functors.cu problem_test.cpp
    quality_test.cpp session_test.cpp)
  annex_allow_without_cuda(optim_gpu/functors.cu)
  annex_add_program_test(optim)
  if(ANNEX_BUILD_SAMPLES) # the longest test starts first
    set_tests_properties(apps_optim PROPERTIES COST 1000)
  endif()
endif()

if(NOT ANNEX_HAS_ALL_MODULES)
  return()
endif()

annex_add_tests(hard_use hard_use_test.cpp host_program_test.cpp)
target_link_libraries(test_hard_use PRIVATE annex_jobs)

if(TARGET opencv_stitching AND NOT ANNEX_QUICK_BUILD)
  add_subdirectory(manual)
endif()

if(ANNEX_BUILD_SAMPLES)
  add_library(annex_all_readers OBJECT
    readers/readers.cpp ../modules/collection_gpu/src/pairs/pair_file.cpp)
  target_include_directories(annex_all_readers
    PRIVATE ../modules/collection_gpu/src ../modules/core/internal)
  target_link_libraries(annex_all_readers
    PUBLIC annex_all_modules annex_app_images annex_bal annex_fixtures annex_hmm_support annex_matrix_market)
  annex_set_warnings(annex_all_readers)
  annex_add_tests(readers damage_test.cpp)
  target_link_libraries(test_readers PRIVATE annex_all_readers)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    annex_add_program(fuzz_readers LIBRARIES annex_all_readers -fsanitize=fuzzer)
  endif()

  annex_add_tests(released released_test.cpp)
  target_link_libraries(test_released PRIVATE annex_all_modules annex_hmm_support annex_album)

  add_test(NAME configured COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/package/configure_test.sh"
    "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/data" -DANNEX_WITH_CUDA=${ANNEX_WITH_CUDA}
    "-DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER}" "-DOpenCV_DIR=${OpenCV_DIR}")
  add_test(NAME installed COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/package/installed_test.sh"
    "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/data" "${CMAKE_CXX_COMPILER}")
endif()
