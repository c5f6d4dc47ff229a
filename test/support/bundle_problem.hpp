// Synthetic problems for bundle adjustment, and a cost that shares no code with the adjuster.
#pragma once

#include <annex/bundle_gpu.hpp>

namespace annex::test {

struct BundleShape {
  int images = 8;
  int points = 200;
  CameraModel model = CameraModel::SimpleRadial;
  int cameras = 1;
  double outliers = 0;      // their share of the observations
  bool isStraight = false;  // the images drive straight ahead, and do not circle the points
};

struct BundleProblem {
  // Noisy pixels, and a disturbed start.
  static BundleProblem make(const BundleShape& shape, uint64_t seed);

  BundleSummary adjust(const BundleOptions& options, cv::OutputArray errors = cv::noArray(),
                       Stream& stream = Stream::Null());
  double errorOf(size_t observation) const;
  double cost(const BundleOptions& options = {}) const;
  cv::Vec3d centreOf(int image) const;

  std::vector<Camera> cameras;
  std::vector<int> imageCameras;
  std::vector<cv::Vec6d> poses;
  std::vector<cv::Vec3d> points;
  std::vector<cv::Vec2i> observations;
  std::vector<cv::Vec2f> pixels;
};

// The formulas of COLMAP and BAL, as they are written there. `place` is in the camera's frame.
template <typename T>
void projectPlainly(CameraModel model, const T* p, const T* place, T* pixel) {
  using std::atan;
  using std::sqrt;
  const T x = place[0] / place[2];
  const T y = place[1] / place[2];
  const T r2 = x * x + y * y;
  if (model == CameraModel::Bal) {
    const T scale = -p[0] * (1.0 + r2 * (p[1] + r2 * p[2]));
    pixel[0] = scale * x;
    pixel[1] = scale * y;
    return;
  }
  const bool hasOneFocalLength = model == CameraModel::SimplePinhole ||
                                 model == CameraModel::SimpleRadial || model == CameraModel::Radial;
  const T* centre = p + (hasOneFocalLength ? 1 : 2);
  const T* k = centre + 2;
  T scale(1.0);
  if (model == CameraModel::SimpleRadial) scale += k[0] * r2;
  if (model == CameraModel::Radial || model == CameraModel::OpenCv)
    scale += k[0] * r2 + k[1] * r2 * r2;
  if (model == CameraModel::FullOpenCv)
    scale = (1.0 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) /
            (1.0 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
  if (model == CameraModel::OpenCvFisheye) {
    const T angle = atan(sqrt(r2));
    const T a2 = angle * angle;
    scale = angle * (1.0 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / sqrt(r2);
  }
  T u = scale * x;
  T v = scale * y;
  if (model == CameraModel::OpenCv || model == CameraModel::FullOpenCv) {
    u += 2.0 * k[2] * x * y + k[3] * (r2 + 2.0 * x * x);
    v += 2.0 * k[3] * x * y + k[2] * (r2 + 2.0 * y * y);
  }
  pixel[0] = p[0] * u + centre[0];
  pixel[1] = p[hasOneFocalLength ? 0 : 1] * v + centre[1];
}

}  // namespace annex::test
