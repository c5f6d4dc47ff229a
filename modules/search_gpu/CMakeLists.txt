annex_add_module(search_gpu
  SOURCES
    src/delivery.cpp
    src/files.cpp
    src/forms.cpp
    src/pipeline.cpp
    src/searcher.cpp
    src/signature_list.cpp
    src/tables.cpp
    src/windows.cpp
    src/cpu/scanner.cpp
  CUDA_SOURCES
    src/cuda/scan.cu
    src/cuda/scanner.cpp)
target_link_libraries(annex_search_gpu PUBLIC annex::core)
