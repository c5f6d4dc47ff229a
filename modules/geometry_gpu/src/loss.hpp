// The parameters of the robust loss that weighs the errors of the matches.
#pragma once

namespace annex::geometry {

// Geman and McClure's loss, cut off. Both numbers are squared errors, in squared thresholds.
struct Loss {
  float scale;   // at which a match has a quarter of the full weight
  float cutoff;  // beyond which it has none
};

// The losses of one family of models.
struct Tuning {
  Loss wide;    // for the first steps from a sample's model, which misses many true inliers
  Loss narrow;  // for the steps after those
  // An inlier's part in an optimised model's score is divided by 1 + sharpness * squared error.
  float sharpness;
  // The scale of the last refinement's loss, over the mean of what the inliers lack of a full
  // score.
  float lastScale;
};

}  // namespace annex::geometry
