/// @file
/// The camera models. This header needs no OpenCV, so that kernels can use it.
#pragma once

namespace annex {

/// COLMAP's numbers, with each model's parameters in their order.
enum class CameraModel : int {
  SimplePinhole = 0,  ///< f, cx, cy
  Pinhole = 1,        ///< fx, fy, cx, cy
  SimpleRadial = 2,   ///< f, cx, cy, k
  Radial = 3,         ///< f, cx, cy, k1, k2
  OpenCv = 4,         ///< fx, fy, cx, cy, k1, k2, p1, p2
  OpenCvFisheye = 5,  ///< fx, fy, cx, cy, k1, k2, k3, k4
  FullOpenCv = 6,     ///< fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6
  /// f, k1, k2. Of the "Bundle Adjustment in the Large" files, and unknown to COLMAP: the camera
  /// looks along -z, and pixels count from the centre with y up.
  Bal = -1,
};

}  // namespace annex
