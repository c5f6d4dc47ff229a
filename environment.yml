# A whole toolchain from conda-forge:
#   micromamba create -f environment.yml && micromamba activate cvannex
name: cvannex
channels:
  - conda-forge
dependencies:
  - cuda-version=12.9
  - libopencv=4.13
  - gxx=13
  - cmake
  - ninja
  - pkg-config
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cccl
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - libnvjpeg-dev
  - libsqlite
  - libjpeg-turbo
  - libtiff
  - libheif
  - libexif
  - nlohmann_json
  - zlib
  - eigen
  - cli11
  - gtest
  - benchmark
