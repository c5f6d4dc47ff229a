// NumPy's .npz format: a ZIP archive, here without compression, of .npy files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::apps {

class Npz {
 public:
  // `values` is continuous, and CV_8U, CV_32S or CV_32F. Throws if the archive passes 4 GiB.
  void add(const std::string& name, const cv::Mat& values, const std::vector<int>& shape);
  // The whole file. Call it once.
  std::string finish();

 private:
  std::string bytes_;
  std::string directory_;
  uint16_t count_ = 0;
};

}  // namespace annex::apps
