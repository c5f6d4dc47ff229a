// A model's file, which also says how its data is read.
#pragma once

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/sequences.hpp"

namespace annex::apps {

struct ModelFile {
  static ModelFile load(const Path& path);
  void save(const Path& path) const;

  cv::Ptr<HMM> model;
  Schema schema;
};

}  // namespace annex::apps
