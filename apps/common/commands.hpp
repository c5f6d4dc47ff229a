// The programs that the Python package also holds, as functions.
#pragma once

#include "common/files.hpp"
#include "video/reader.hpp"

namespace annex::apps {

// By default a video is read through the plug-in.
using VideoOpener = std::function<Video(const Path&)>;

int runColmap(int argc, char** argv, const VideoOpener& opener = {});
int runReconstruct(int argc, char** argv, const VideoOpener& opener = {});

}  // namespace annex::apps
