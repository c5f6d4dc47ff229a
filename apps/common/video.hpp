// Opens a video through the plug-in, which is loaded on first use.
#pragma once

#include <dlfcn.h>

#include "common/files.hpp"
#include "video/reader.hpp"

namespace annex::apps {

// `otherwise` says what else the file might have been, for the message.
inline Video openVideo(const Path& path, const std::string& otherwise) {
  void* plugin = dlopen("libannex_video.so", RTLD_LAZY);
  if (plugin == nullptr)
    throw std::runtime_error(path.string() + ": is not " + otherwise +
                             ", and this build cannot read video (" + dlerror() + ")");
  Video video;
  // An absolute path cannot be taken for a URL or a GStreamer pipeline.
  reinterpret_cast<decltype(&annexOpenVideo)>(dlsym(plugin, "annexOpenVideo"))(
      std::filesystem::absolute(path).c_str(), video);
  return video;
}

}  // namespace annex::apps
