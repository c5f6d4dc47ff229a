#pragma once

#include <string>

#include "support/agreement.hpp"

namespace annex::perf {

struct Photograph {
  cv::Mat image;
  test::Features byOpenCv;
};

// An Oxford image with cv::SIFT's features, computed once.
const Photograph& photograph(const std::string& name);

void addSiftBenchmarks();
void addMatcherBenchmarks();

}  // namespace annex::perf
