// The data set `scenes`: 68 photographs of four scenes with known cameras, and their tentative
// matches.
#pragma once

#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::test {

struct KnownCamera {
  std::string name;  // scene/file
  cv::Matx33d matrix;
  cv::Matx33d rotation;
  cv::Vec3d translation;
};

struct CollectionScore {
  double auc = 0;      // under the curve of pose accuracy up to 5 degrees, in percent
  int falsePairs = 0;  // with a model, although they show different sites
};

struct ViewCollection {
  std::vector<KnownCamera> cameras;
  std::vector<cv::Mat> points;  // per image, two CV_32F a row
  cv::Mat_<int> pairs;          // image a, image b, first match, matches
  cv::Mat_<int> matches;        // best ratio first

  cv::Mat cameraMatrices() const;
  // The matched points of a pair in its first image (side 0) or its second.
  std::vector<cv::Point2f> pointsOf(int pair, int side) const;
  // Takes each pair's F, or zeros. The AUC is over the pairs with 30 matches within 1 px of the
  // truth.
  CollectionScore score(const std::vector<cv::Matx33d>& fundamentals) const;
};

const ViewCollection& viewCollection();

}  // namespace annex::test
