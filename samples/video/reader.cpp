#include "video/reader.hpp"

#include <algorithm>
#include <memory>

#include <opencv2/videoio.hpp>

void annex::samples::annexOpenVideo(const char* path, Video& video) {
  const auto capture = std::make_shared<cv::VideoCapture>(path);
  video.frames = static_cast<size_t>(std::clamp(capture->get(cv::CAP_PROP_FRAME_COUNT), 0.0, 1e15));
  video.read = [capture](cv::Mat& frame) { return capture->read(frame); };
}
