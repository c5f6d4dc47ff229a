#include "support/oxford.hpp"

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <opencv2/imgcodecs.hpp>

#include "support/folders.hpp"

namespace annex::test {
namespace {

std::filesystem::path oxfordFolder() { return dataFolder() / "oxford"; }

}  // namespace

bool hasOxford() { return std::filesystem::exists(oxfordFolder()); }

cv::Mat oxfordImage(const std::string& name) {
  const std::string path = oxfordFolder() / name;
  cv::Mat image = cv::imread(path, cv::IMREAD_GRAYSCALE);
  if (image.empty()) throw std::runtime_error("cannot read " + path);
  return image;
}

cv::Mat oxfordView(const std::string& sequence, int view) {
  return oxfordImage(sequence + "/img" + std::to_string(view) + ".png");
}

cv::Matx33d oxfordHomography(const std::string& sequence, int view) {
  const std::string path = oxfordFolder() / sequence / ("H1to" + std::to_string(view) + ".txt");
  std::ifstream file(path);
  cv::Matx33d homography;
  for (double& value : homography.val) file >> value;
  if (!file) throw std::runtime_error("cannot read " + path);
  return homography;
}

}  // namespace annex::test
