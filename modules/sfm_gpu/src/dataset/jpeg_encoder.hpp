// Encodes JPEG on the GPU, through nvJPEG.
#pragma once

#include <memory>
#include <string>

#include <annex/core.hpp>

namespace annex::sfm {

constexpr int kJpegQuality = 95;

class JpegEncoder {
 public:
  // Null if nvJPEG is not installed. The stream must outlive the encoder.
  static std::unique_ptr<JpegEncoder> create(Stream& stream);
  virtual ~JpegEncoder() = default;

  // From BGR.
  virtual std::string encode(const GpuMat& image) = 0;
};

}  // namespace annex::sfm
