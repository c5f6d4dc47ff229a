# Scenes, data and measures that the tests and the benchmarks share.
add_library(annex_fixtures STATIC agreement.cpp folders.cpp oxford.cpp point_sets.cpp room.cpp
  scene.cpp two_views.cpp view_collection.cpp)
target_include_directories(annex_fixtures PUBLIC ..)
target_compile_definitions(annex_fixtures PRIVATE ANNEX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(annex_fixtures PUBLIC opencv_core opencv_imgproc opencv_imgcodecs
  ${ANNEX_OPENCV_FEATURES} ${ANNEX_OPENCV_GEOMETRY})
annex_set_warnings(annex_fixtures)

annex_add_program(make_data SOURCES make_data.cpp LIBRARIES annex_fixtures)
annex_add_program(make_capture SOURCES make_capture.cpp LIBRARIES annex_fixtures)

# The name of CMake's own target for SQLite depends on its version.
if(ANNEX_BUILD_scene)
  add_library(annex_sqlite INTERFACE)
  target_include_directories(annex_sqlite SYSTEM INTERFACE ${SQLite3_INCLUDE_DIRS})
  target_link_libraries(annex_sqlite INTERFACE ${SQLite3_LIBRARIES})
endif()

if(ANNEX_BUILD_sfm_gpu)
  add_library(annex_survey STATIC survey.cpp)
  target_link_libraries(annex_survey PUBLIC annex::sfm_gpu annex_fixtures PRIVATE annex_sqlite)
  annex_set_warnings(annex_survey)
endif()

if(ANNEX_BUILD_linalg_gpu)
  find_package(Eigen3 REQUIRED)
  add_library(annex_cholesky_reference STATIC ../reference/cholesky.cpp matrices.cpp)
  target_link_libraries(annex_cholesky_reference PUBLIC annex_fixtures Eigen3::Eigen)
  annex_set_warnings(annex_cholesky_reference)
endif()

if(ANNEX_BUILD_bundle_gpu)
  add_library(annex_bundle_problems STATIC bundle_problem.cpp)
  target_link_libraries(annex_bundle_problems PUBLIC annex::bundle_gpu annex_fixtures)
  annex_set_warnings(annex_bundle_problems)
  find_package(Ceres 2.1 QUIET)
  if(Ceres_FOUND AND NOT ANNEX_QUICK_BUILD)
    target_sources(annex_bundle_problems PRIVATE ../reference/ceres_bundle.cpp)
    target_compile_definitions(annex_bundle_problems PUBLIC ANNEX_WITH_CERES)
    target_link_libraries(annex_bundle_problems PRIVATE Ceres::ceres)
  endif()
endif()

if(ANNEX_HAS_ALL_MODULES)
  list(TRANSFORM ANNEX_MODULES PREPEND annex:: OUTPUT_VARIABLE all_modules)
  add_library(annex_all_modules INTERFACE)
  target_link_libraries(annex_all_modules INTERFACE ${all_modules})
  add_library(annex_jobs STATIC jobs.cpp)
  target_link_libraries(annex_jobs PUBLIC annex_all_modules annex_fixtures)
  annex_set_warnings(annex_jobs)
endif()
