// Decodes JPEG files with the GPU's own engines, through nvJPEG. The pixels are libjpeg's.
#pragma once

#include <memory>
#include <string_view>

#include <annex/core.hpp>

namespace annex::collection {

// A thread of its own starts nvJPEG, which takes over half a second, and then decodes the files
// that wait as one batch, since each engine takes one file.
class HardwareJpeg {
 public:
  HardwareJpeg(int device, size_t budget);
  ~HardwareJpeg();

  // Waits for the start, and throws if it failed.
  void requireStarted();
  // The grey pixels. Empty if nvJPEG has not started or refuses the file. For several threads.
  GpuMat decode(std::string_view file, cv::Size size);
  // Starts to free everything, without waiting.
  void stop();

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace annex::collection
