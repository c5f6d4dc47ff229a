#include <annex/detail/error.hpp>

#include <opencv2/core.hpp>

namespace annex::detail {
namespace {

cv::Error::Code codeOf(Failure kind) {
  switch (kind) {
    case Failure::NoSolution:
      return cv::Error::StsNoConv;
    case Failure::OutOfMemory:
      return cv::Error::StsNoMem;
    case Failure::NoGpu:
      return cv::Error::GpuNotSupported;
    case Failure::Gpu:
      return cv::Error::GpuApiCallError;
    case Failure::BadArgument:
      break;
  }
  return cv::Error::StsBadArg;
}

}  // namespace

void raise(Failure kind, const std::string& message) {
  // Not cv::error, which prints in some builds of OpenCV.
  throw cv::Exception(codeOf(kind), message, "", "cvannex", 0);
}

}  // namespace annex::detail
