// Gives a model the frame that Reconstruction::Model describes.
#pragma once

#include "types.hpp"

namespace annex::sfm {

// `gps` is by the images' ids.
void standUpright(Reconstruction::Model& model, const std::map<int, cv::Vec3d>& gps,
                  const QuarterTurns& quarterTurns);

// From the frame of a camera to that of the same camera once its image is turned clockwise so
// often.
inline Matrix rollOf(int quarterTurns) {
  Matrix roll = Matrix::identity();
  for (int i = 0; i < quarterTurns; ++i) roll = Matrix{{0, -1, 0, 1, 0, 0, 0, 0, 1}} * roll;
  return roll;
}

inline Vector meanOf(const std::vector<Vector>& values) {
  Vector sum{};
  for (const Vector& value : values) sum = sum + value;
  return sum * (1.0 / countOf(values));
}

// Of trace 1.
inline Matrix spreadOf(const std::vector<Vector>& values) {
  const Vector mean = meanOf(values);
  Matrix sum = Matrix::identity() * 1e-300;
  for (const Vector& value : values) sum = sum + Matrix::outer(value - mean, value - mean);
  return sum * (1 / (sum.at[0] + sum.at[4] + sum.at[8]));
}

}  // namespace annex::sfm
