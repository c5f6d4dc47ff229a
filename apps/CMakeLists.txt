find_package(CLI11 2 REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(CMAKE_INSTALL_RPATH "$ORIGIN/${bin_to_lib}" "$ORIGIN/${bin_to_lib}/cvannex")

# The files that declare flags spend no time running, and optimising CLI11 triples their compile time.
function(annex_parses_flags)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0)
endfunction()

# annex_add_app(<name> SOURCES ... LIBRARIES ...) builds <name>/main.cpp and the sources beside it.
function(annex_add_app name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NOT_INSTALLED" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND ${name}/)
  annex_add_program(${name} SOURCES ${name}/main.cpp ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  annex_parses_flags(${name}/main.cpp)
  if(NOT arg_NOT_INSTALLED)
    install(TARGETS ${name})
  endif()
endfunction()

# annex_add_app_library(<target> SOURCES ... LIBRARIES ...) is for code that tests or programs share.
function(annex_add_app_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${target} STATIC ${arg_SOURCES})
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
  target_compile_options(${target} PRIVATE ${annex_program_options})
  annex_set_warnings(${target})
endfunction()

# A library that programs load only when it is needed.
function(annex_add_plugin target)
  annex_set_warnings(${target})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
  install(TARGETS ${target} DESTINATION "${CMAKE_INSTALL_LIBDIR}/cvannex")
endfunction()

function(annex_loads program plugin)
  set_target_properties(${program} PROPERTIES BUILD_RPATH "$ORIGIN/../libexec")
  if(TARGET ${plugin})
    add_dependencies(${program} ${plugin})
  endif()
endfunction()

annex_add_app_library(annex_app_support
  SOURCES common/files.cpp common/program.cpp common/terminal.cpp
  LIBRARIES annex::core opencv_imgcodecs CLI11::CLI11)
target_include_directories(annex_app_support PUBLIC . ../modules/core/internal)
target_compile_definitions(annex_app_support PRIVATE ANNEX_PROGRAM_VERSION="${PROJECT_VERSION}")
annex_parses_flags(common/program.cpp)

# The Python package holds these programs too.
if(ANNEX_BUILD_collection_gpu)
  set(commands annex_colmap)
  annex_add_app_library(annex_commands
    SOURCES common/capture.cpp annex_colmap/command.cpp annex_colmap/report.cpp
    LIBRARIES annex::collection_gpu annex_app_support opencv_imgproc ${CMAKE_DL_LIBS})
  if(ANNEX_BUILD_sfm_gpu)
    list(APPEND commands annex_reconstruct)
    target_sources(annex_commands PRIVATE annex_reconstruct/command.cpp)
    target_link_libraries(annex_commands PUBLIC annex::sfm_gpu)
  endif()
  target_include_directories(annex_commands PUBLIC ../modules/collection_gpu/internal)
  target_compile_options(annex_commands PRIVATE -O0)
  set_target_properties(annex_commands annex_app_support PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
if(NOT ANNEX_BUILD_SAMPLES)
  return()
endif()

annex_add_app_library(annex_app_tables
  SOURCES common/header.cpp common/numbers.cpp common/point_csv.cpp common/records.cpp common/table.cpp
  LIBRARIES annex_app_support)
if(ANNEX_READS_IMAGES)
  annex_add_app_library(annex_app_images
    SOURCES common/images.cpp LIBRARIES annex_app_support annex_imageio)
endif()

if(ANNEX_WITH_VIDEO AND TARGET opencv_videoio)
  # videoio brings over a hundred libraries, so it is loaded only when the input is a video.
  add_library(annex_video MODULE video/reader.cpp)
  target_include_directories(annex_video PRIVATE .)
  target_link_libraries(annex_video PRIVATE opencv_videoio ${CMAKE_DL_LIBS})
  annex_add_plugin(annex_video)
endif()

if(ANNEX_BUILD_features2d_gpu AND ANNEX_READS_IMAGES)
  find_package(ZLIB REQUIRED)
  annex_add_app(annex_sift SOURCES feature_files.cpp npz.cpp
    LIBRARIES annex::features2d_gpu annex_app_images ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
  annex_loads(annex_sift annex_video)
endif()

if(ANNEX_BUILD_matching_gpu AND ANNEX_READS_IMAGES)
  annex_add_app(annex_match SOURCES drawing.cpp verification.cpp
    LIBRARIES annex::matching_gpu annex::geometry_gpu annex_app_images annex_app_tables)
  if(TARGET opencv_stitching)
    annex_add_app(annex_stitch LIBRARIES annex::matching_gpu opencv_stitching annex_app_images)
  endif()
endif()

if(ANNEX_BUILD_collection_gpu)
  if(MPI_CXX_FOUND AND NOT ANNEX_QUICK_BUILD)
    add_library(annex_mpi MODULE mpi/ranks.cpp)
    target_include_directories(annex_mpi PRIVATE . ../modules/collection_gpu/internal
      ../modules/collection_gpu/include ../modules/core/include)
    target_link_libraries(annex_mpi PRIVATE MPI::MPI_CXX opencv_core)
    annex_add_plugin(annex_mpi)
  endif()
  foreach(program IN LISTS commands)
    annex_add_app(${program} LIBRARIES annex_commands)
    annex_loads(${program} annex_mpi)
    annex_loads(${program} annex_video)
  endforeach()
endif()

if(ANNEX_BUILD_hmm_gpu)
  annex_add_app_library(annex_hmm_support
    SOURCES annex_hmm/columns.cpp annex_hmm/fasta.cpp annex_hmm/model_file.cpp annex_hmm/sequences.cpp
      annex_hmm/training_options.cpp
    LIBRARIES annex::hmm_gpu annex_app_tables)
  annex_parses_flags(annex_hmm/training_options.cpp)
  annex_add_app(annex_hmm SOURCES output.cpp plot.cpp LIBRARIES annex_hmm_support opencv_imgproc)
  if(MPI_CXX_FOUND AND NOT ANNEX_QUICK_BUILD)
    # If it were installed, the package would depend on one MPI.
    annex_add_app(annex_hmm_mpi NOT_INSTALLED LIBRARIES annex_hmm_support MPI::MPI_CXX)
  endif()
endif()

if(ANNEX_BUILD_linalg_gpu)
  annex_add_app_library(annex_matrix_market
    SOURCES annex_cholesky/matrix_market.cpp LIBRARIES annex_app_tables)
  find_package(Eigen3 REQUIRED)
  annex_add_app(annex_cholesky SOURCES residual.cpp
    LIBRARIES annex::linalg_gpu annex_matrix_market Eigen3::Eigen)
  target_include_directories(annex_cholesky PRIVATE ../modules/linalg_gpu/internal)
endif()

if(ANNEX_BUILD_bundle_gpu)
  annex_add_app_library(annex_bal SOURCES annex_bundle/bal.cpp LIBRARIES annex::bundle_gpu annex_app_support)
  annex_add_app(annex_bundle LIBRARIES annex_bal)
endif()

if(ANNEX_BUILD_search_gpu)
  annex_add_app(annex_search SOURCES hits.cpp keywords.cpp options.cpp report.cpp
    LIBRARIES annex::search_gpu annex_app_support)
  # This one parses its flags elsewhere, and its main loop is run for every hit.
  set_property(SOURCE annex_search/main.cpp PROPERTY COMPILE_OPTIONS)
  install(FILES ../data/file-signatures.txt DESTINATION "${CMAKE_INSTALL_DATADIR}/cvannex")
endif()

if(ANNEX_BUILD_optim_gpu)
  annex_add_app(annex_optim SOURCES chart.cpp LIBRARIES annex::optim_gpu opencv_imgproc annex_app_support)
endif()

if(ANNEX_BUILD_optim_gpu AND ANNEX_READS_IMAGES)
  annex_add_app_library(annex_register_objective SOURCES annex_register/objective.cu
    LIBRARIES annex::optim_gpu annex_app_images $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)
  annex_allow_without_cuda(annex_register/objective.cu)
  # Unlike the other programs, this one spends its time in its own code.
  target_compile_options(annex_register_objective PRIVATE $<$<BOOL:${ANNEX_QUICK_BUILD}>:-O1>)
  annex_add_app(annex_register SOURCES registration.cpp LIBRARIES annex_register_objective)
endif()
