#include "annex_cholesky/residual.hpp"

#include <Eigen/Core>

#include <annex/detail/parallel_for.hpp>

namespace annex::apps {

double residualOf(const cv::Mat_<double>& matrix, const cv::Mat_<double>& factor) {
  constexpr int kBand = 128;
  // To Eigen these are the transposes.
  const Eigen::Map<const Eigen::MatrixXd> a(matrix[0], matrix.rows, matrix.rows);
  const Eigen::Map<const Eigen::MatrixXd> upper(factor[0], matrix.rows, matrix.rows);
  const double scale = a.diagonal().maxCoeff();
  Eigen::VectorXd squares((matrix.rows - 1) / kBand + 1);
  detail::parallelFor(static_cast<int>(squares.size()), [&](int band) {
    const int first = band * kBand;
    const int count = std::min(kBand, matrix.rows - first);
    const int rest = matrix.rows - first;
    const Eigen::MatrixXd difference = (a.block(first, first, rest, count) -
                                        upper.block(0, first, first + count, rest).transpose() *
                                            upper.block(0, first, first + count, count)) /
                                       scale;
    squares(band) = 2 * difference.squaredNorm() - difference.topRows(count).squaredNorm();
  });
  return std::sqrt(squares.sum()) / (a / scale).norm();
}

}  // namespace annex::apps
