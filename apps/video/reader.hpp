// The interface of the plug-in that reads video.
#pragma once

#include <functional>
#include <string>

#include <opencv2/core.hpp>

namespace annex::apps {

struct Video {
  std::function<bool(cv::Mat&)> read;   // false at the end, or if the file is no video
  std::function<std::string()> damage;  // the decoder's first complaint, if it has had one
  size_t frames = 0;                    // 0 if unknown
  double pixelAspect = 1;               // a pixel's width over its height
};

extern "C" void annexOpenVideo(const char* path, Video& video);

}  // namespace annex::apps
