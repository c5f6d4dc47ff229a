#include "video/reader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>

#include <opencv2/videoio.hpp>

namespace annex::apps {
namespace {

// OpenCV passes over the frames that FFmpeg cannot decode, so its log is the only sign of damage.
struct Complaint {
  std::mutex mutex;
  std::string first;
} complaint;

void onLog(void* /*source*/, int level, const char* format, va_list arguments) {
  constexpr int kErrorLevel = 16;
  const std::scoped_lock lock(complaint.mutex);
  if (level > kErrorLevel || !complaint.first.empty()) return;
  char text[200];
  std::vsnprintf(text, sizeof text, format, arguments);
  complaint.first.assign(text, std::strcspn(text, "\n"));
}

std::string firstComplaint() {
  const std::scoped_lock lock(complaint.mutex);
  return complaint.first;
}

// Clockwise. OpenCV 4.6 alone has the opposite sign.
int quarterTurnsOf(const cv::VideoCapture& capture) {
  constexpr int kSign = CV_VERSION_MAJOR == 4 && CV_VERSION_MINOR == 6 ? -1 : 1;
  return kSign * cvRound(capture.get(cv::CAP_PROP_ORIENTATION_META) / 90) & 3;
}

}  // namespace

void annexOpenVideo(const char* path, Video& video) {
  if (void* setCallback = dlsym(RTLD_DEFAULT, "av_log_set_callback"))
    reinterpret_cast<void (*)(decltype(&onLog))>(setCallback)(onLog);
  const auto capture = std::make_shared<cv::VideoCapture>(path);
  const int turns = capture->set(cv::CAP_PROP_ORIENTATION_AUTO, 0) ? quarterTurnsOf(*capture) : 0;
  video.frames = static_cast<size_t>(std::clamp(capture->get(cv::CAP_PROP_FRAME_COUNT), 0.0, 1e15));
  const double aspect = capture->get(cv::CAP_PROP_SAR_NUM) / capture->get(cv::CAP_PROP_SAR_DEN);
  if (aspect >= 0.25 && aspect <= 4) video.pixelAspect = turns % 2 == 0 ? aspect : 1 / aspect;
  video.damage = firstComplaint;
  video.read = [capture, turns](cv::Mat& frame) {
    if (!capture->read(frame)) return false;
    if (turns > 0) cv::rotate(frame, frame, cv::ROTATE_90_CLOCKWISE + turns - 1);
    return true;
  };
}

}  // namespace annex::apps
