// How far a fundamental matrix is from essential, as a function of the two focal lengths.
#pragma once

#include <opencv2/core.hpp>

#include <annex/detail/math/matrix.hpp>

namespace annex::detail {

// An essential matrix has two equal singular values. Their squares add up to |E|^2, and their
// product is the norm of E's cofactors. Both norms are polynomials in the focal lengths, so no SVD
// is needed.
class EssentialMisfit {
 public:
  // The principal points are taken to be central, and a focal length of 1 is the image's longer
  // side.
  EssentialMisfit(const cv::Matx33d& fundamental, cv::Size first, cv::Size second) {
    const auto fromUnits = [](cv::Size size) {
      const double side = std::max(size.width, size.height);
      return cv::Matx33d(side, 0, size.width / 2.0, 0, side, size.height / 2.0, 0, 0, 1);
    };
    Mat3<double> centred{};
    cv::Mat(fromUnits(second).t() * fundamental * fromUnits(first))
        .copyTo(cv::Mat(3, 3, CV_64F, centred.at));
    centred = unit(centred);
    const Mat3<double> cofactors = centred.cofactors();
    for (int i = 0; i < 9; ++i) {
      squares_[i / 6][i % 3 / 2] += centred.at[i] * centred.at[i];
      cofactorSquares_[i / 6][i % 3 / 2] += cofactors.at[i] * cofactors.at[i];
    }
  }

  // The square of the singular values' difference, relative to their mean; from 0 to 1.
  double squaredAt(double first, double second) const {
    const double a = first * first;
    const double b = second * second;
    const double sum =
        a * b * squares_[0][0] + b * squares_[0][1] + a * squares_[1][0] + squares_[1][1];
    const double product = a * b *
                           (cofactorSquares_[0][0] + a * cofactorSquares_[0][1] +
                            b * cofactorSquares_[1][0] + a * b * cofactorSquares_[1][1]);
    return std::max(1 - 4 * product / (sum * sum), 0.0);
  }

 private:
  // Summed over the first two rows or the last, and the first two columns or the last.
  double squares_[2][2] = {};
  double cofactorSquares_[2][2] = {};
};

}  // namespace annex::detail
