find_package(CLI11 2 REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(CMAKE_INSTALL_RPATH "$ORIGIN/${bin_to_lib}" "$ORIGIN/${bin_to_lib}/cvannex")

function(annex_add_sample target)
  annex_add_program(${target} ${ARGN})
  install(TARGETS ${target})
endfunction()

# A library that `program` loads only when it is needed.
function(annex_add_plugin target program)
  annex_set_warnings(${target})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
  set_target_properties(${program} PROPERTIES BUILD_RPATH "$ORIGIN/../libexec")
  add_dependencies(${program} ${target})
  install(TARGETS ${target} DESTINATION "${CMAKE_INSTALL_LIBDIR}/cvannex")
endfunction()

add_library(annex_sample_support STATIC
  common/files.cpp common/header.cpp common/numbers.cpp common/point_csv.cpp common/program.cpp
  common/records.cpp common/table.cpp common/terminal.cpp)
target_include_directories(annex_sample_support PUBLIC . ../modules/core/internal)
target_link_libraries(annex_sample_support PUBLIC annex::core opencv_imgcodecs CLI11::CLI11)
target_compile_options(annex_sample_support PRIVATE ${annex_program_options})
annex_set_warnings(annex_sample_support)

if(ANNEX_READS_IMAGES)
  add_library(annex_sample_images STATIC common/images.cpp)
  target_link_libraries(annex_sample_images PUBLIC annex_sample_support annex_images)
  annex_set_warnings(annex_sample_images)
endif()

if(ANNEX_BUILD_features2d_gpu AND ANNEX_READS_IMAGES)
  find_package(ZLIB REQUIRED)
  annex_add_sample(annex_sift SOURCES annex_sift.cpp sift/feature_files.cpp sift/npz.cpp
    LIBRARIES annex::features2d_gpu annex_sample_images ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
  if(ANNEX_WITH_VIDEO AND TARGET opencv_videoio)
    # videoio brings over a hundred libraries, so it is loaded only when the input is a video.
    add_library(annex_video MODULE video/reader.cpp)
    target_include_directories(annex_video PRIVATE .)
    target_link_libraries(annex_video PRIVATE opencv_videoio ${CMAKE_DL_LIBS})
    annex_add_plugin(annex_video annex_sift)
  endif()
endif()

if(ANNEX_BUILD_matching_gpu AND ANNEX_READS_IMAGES)
  annex_add_sample(annex_match SOURCES annex_match.cpp match/drawing.cpp match/verification.cpp
    LIBRARIES annex::matching_gpu annex::geometry_gpu annex_sample_images)
  if(TARGET opencv_stitching)
    annex_add_sample(annex_stitch SOURCES annex_stitch.cpp
      LIBRARIES annex::matching_gpu opencv_stitching annex_sample_images)
  endif()
endif()

if(ANNEX_BUILD_collection_gpu)
  annex_add_sample(annex_colmap SOURCES annex_colmap.cpp colmap/report.cpp
    LIBRARIES annex::collection_gpu opencv_imgproc annex_sample_support ${CMAKE_DL_LIBS})
  target_include_directories(annex_colmap PRIVATE ../modules/collection_gpu/internal)
  if(MPI_CXX_FOUND AND NOT ANNEX_QUICK_BUILD)
    add_library(annex_mpi MODULE colmap/mpi_ranks.cpp)
    target_include_directories(annex_mpi PRIVATE . ../modules/collection_gpu/internal
      ../modules/collection_gpu/include ../modules/core/include)
    target_link_libraries(annex_mpi PRIVATE MPI::MPI_CXX opencv_core)
    annex_add_plugin(annex_mpi annex_colmap)
  endif()
endif()

if(ANNEX_BUILD_hmm_gpu)
  add_library(annex_hmm_support STATIC
    hmm/columns.cpp hmm/fasta.cpp hmm/model_file.cpp hmm/sequences.cpp hmm/training_options.cpp)
  target_link_libraries(annex_hmm_support PUBLIC annex::hmm_gpu annex_sample_support)
  target_compile_options(annex_hmm_support PRIVATE ${annex_program_options})
  annex_set_warnings(annex_hmm_support)
  annex_add_sample(annex_hmm SOURCES annex_hmm.cpp hmm/output.cpp hmm/plot.cpp
    LIBRARIES annex_hmm_support opencv_imgproc)
  if(MPI_CXX_FOUND AND NOT ANNEX_QUICK_BUILD)
    # Not installed, as the package would then depend on one MPI.
    annex_add_program(annex_hmm_mpi SOURCES annex_hmm_mpi.cpp
      LIBRARIES annex_hmm_support MPI::MPI_CXX)
  endif()
endif()

if(ANNEX_BUILD_linalg_gpu)
  find_package(Eigen3 REQUIRED)
  add_library(annex_matrix_market STATIC cholesky/matrix_market.cpp)
  target_link_libraries(annex_matrix_market PUBLIC annex_sample_support)
  annex_set_warnings(annex_matrix_market)
  annex_add_sample(annex_cholesky SOURCES annex_cholesky.cpp
    LIBRARIES annex::linalg_gpu annex_matrix_market Eigen3::Eigen)
  target_include_directories(annex_cholesky PRIVATE ../modules/linalg_gpu/internal)
endif()

if(ANNEX_BUILD_search_gpu)
  annex_add_sample(annex_search
    SOURCES annex_search.cpp search/back_ends.cpp search/blocks.cpp search/containers.cpp
      search/disk.cpp search/ewf.cpp search/folders.cpp search/hits.cpp search/keywords.cpp
      search/options.cpp search/report.cpp search/session.cpp
    LIBRARIES annex::search_gpu annex_sample_support Threads::Threads)
  annex_use_if_found(annex_search EWF libewf.h ewf)
  install(FILES ../data/file-signatures.txt DESTINATION "${CMAKE_INSTALL_DATADIR}/cvannex")
endif()

if(ANNEX_BUILD_optim_gpu)
  annex_add_sample(annex_optim SOURCES annex_optim.cpp common/chart.cpp
    LIBRARIES annex::optim_gpu opencv_imgproc annex_sample_support)
endif()

if(ANNEX_BUILD_optim_gpu AND ANNEX_READS_IMAGES)
  add_library(annex_register_objective STATIC register/objective.cu)
  target_link_libraries(annex_register_objective
    PUBLIC annex::optim_gpu annex_sample_images $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)
  annex_set_warnings(annex_register_objective)
  annex_allow_without_cuda(register/objective.cu)
  annex_add_sample(annex_register SOURCES annex_register.cpp LIBRARIES annex_register_objective)
endif()
