#include <annex/detail/frames.hpp>

#include <annex/detail/error.hpp>

#ifdef ANNEX_WITH_CUDA
#include "sift/cuda/stages.hpp"
#endif

namespace annex::detail {

void requireFrame(cv::InputArray image, const char* name, bool takesFloats) {
  const int type = image.type();
  if (type != CV_8UC1 && (takesFloats ? type != CV_32FC1 : type != CV_8UC3 && type != CV_8UC4))
    reject(name, " is ", cv::typeToString(type), " but must be ",
           takesFloats ? "CV_8UC1 or CV_32FC1" : "CV_8UC1, CV_8UC3 or CV_8UC4");
  if (image.dims() > 2 || std::max(image.size().width, image.size().height) > UINT16_MAX ||
      image.total() > 1 << 28)
    reject(name, " is ", sizeText(image.size()),
           " but may have two dimensions, 65535 pixels a side and 2^28 in all");
}

Frame::Frame(cv::InputArray image, cv::Size margin, Stream& stream, const char* name) {
  const cv::Size size = image.size();
  cv::Point start;
  if (image.isMat() && image.isSubmatrix()) {
    cv::Mat larger = image.getMat();
    cv::Size whole;
    larger.locateROI(whole, start);
    start = {std::min(start.x, margin.width), std::min(start.y, margin.height)};
    memory =
        acquireInput(larger.adjustROI(start.y, margin.height, start.x, margin.width), stream, name);
  } else {
    memory = acquireInput(image, stream, name);
  }
  const cv::Vec4s around(cv::Vec4i(start.x, start.y, memory.cols - size.width - start.x,
                                   memory.rows - size.height - start.y));
  plane = {memory.data + memory.step * start.y + memory.elemSize() * start.x,
           static_cast<int64_t>(memory.step),
           size.width,
           size.height,
           around[0],
           around[1],
           around[2],
           around[3]};
}

Frame Frame::grey(cv::InputArray image, cv::Size margin, Stream& stream, const char* name) {
  Frame frame(image, image.channels() == 1 ? margin : cv::Size(), stream, name);
#ifdef ANNEX_WITH_CUDA
  if (image.channels() > 1) {
    const GpuMat converted(image.size(), CV_8U, stream);
    const DeviceScope scope(stream.device());
    sift::cuda::convertToGrey({viewOf<const uint8_t>(frame.memory), image.channels()},
                              viewOf<uint8_t>(converted), cudaStreamOf(contextOf(stream)));
    return {converted, {}, stream, name};
  }
#endif
  return frame;
}

}  // namespace annex::detail
