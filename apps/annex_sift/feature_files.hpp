// The files that annex_sift writes. The name's extension chooses the format.
#pragma once

#include <deque>
#include <future>

#include <annex/features2d_gpu.hpp>

#include "common/files.hpp"

namespace annex::apps {

bool hasFeaturesName(const Path& path);
// Throws unless it has one, which must be `format` if that is not empty.
void requireFeaturesName(const Path& path, const std::string& format);

void writeFeatures(const Path& path, const FrameFeatures& features);

// Writes on a thread per core. An error is thrown by a later call.
class FeatureWriters {
 public:
  void write(const Path& path, FrameFeatures features);
  void finish() { waitUntilAtMost(0); }

 private:
  void waitUntilAtMost(size_t count);

  std::deque<std::future<void>> running_;
};

}  // namespace annex::apps
