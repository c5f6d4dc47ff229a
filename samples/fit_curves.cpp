// Fits a thousand parabolas by least squares, in one call.
#include <iostream>

#include <annex/linalg_gpu.hpp>

int main() try {
  constexpr int kCurves = 1000;
  constexpr int kPoints = 20;
  // The problems lie one below the other. Curve i is y = i + 2 x + 3 x^2.
  cv::Mat_<cv::Vec3d> powers(kCurves * kPoints, 1);
  cv::Mat_<double> values(kCurves * kPoints, 1);
  for (int row = 0; row < values.rows; ++row) {
    const int curve = row / kPoints;
    const double x = row % kPoints;
    powers(row) = {1, x, x * x};
    values(row) = powers(row).dot({1.0 * curve, 2, 3});
  }

  cv::Mat coefficients;
  cv::Mat status;
  annex::leastSquaresBatch(powers.reshape(1), values, kCurves, coefficients, status);
  std::cout << "the last curve is "
            << cv::Vec3f(coefficients.rowRange(3 * kCurves - 3, 3 * kCurves)) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
