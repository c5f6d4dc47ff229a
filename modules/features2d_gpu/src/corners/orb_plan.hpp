// ORB's settings, and what follows from them for images of one size.
#pragma once

#include <vector>

#include <opencv2/features2d.hpp>

#include "corners/types.hpp"

namespace annex::corners {

struct OrbSettings {
  // Throws if one is out of range.
  void validate() const;
  // The keypoints that each level may have.
  std::vector<int> quotas() const;
  // Throws if a level would be empty or too large.
  std::vector<cv::Size> levelSizes(cv::Size image) const;
  float scaleOf(int level) const;

  int features;
  double scaleFactor;
  int levels;
  int edge;
  int firstLevel;
  int samplesPerTest;
  cv::ORB::ScoreType score;
  int patchSize;
  int threshold;
};

// It fills `tables`, which the caller must put where the plan's pointer says.
OrbPlan planOrb(const OrbSettings& settings, cv::Size image, std::vector<int>& tables);

}  // namespace annex::corners
