// Least squares where the normal equations fail, and the structure of a matrix.
#include "linalg_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(LeastSquares);

// By OpenCV's SVD, in double and with columns of length 1.
cv::Mat referenceSolution(const cv::Mat& jacobian, const cv::Mat& residuals, double damping) {
  cv::Mat_<double> a = cv::Mat_<double>(jacobian).clone();
  cv::Mat_<double> b = cv::Mat_<double>(residuals).clone();
  cv::Mat_<double> lengths(a.cols, 1);
  for (int x = 0; x < a.cols; ++x) a.col(x) /= lengths(x) = cv::norm(a.col(x));
  a.push_back(cv::Mat(std::sqrt(damping) * cv::Mat::eye(a.cols, a.cols, CV_64F)));
  b.push_back(cv::Mat(cv::Mat::zeros(a.cols, b.cols, CV_64F)));
  cv::Mat x;
  cv::solve(a, b, x, cv::DECOMP_SVD);
  return x / cv::repeat(lengths, 1, b.cols);
}

TEST_P(LeastSquares, ACubicInCalendarYears) {
  cv::Mat_<double> powers(31, 4);
  cv::Mat_<double> values(31, 1);
  for (int y = 0; y < 31; ++y) {
    for (int x = 0; x < 4; ++x) powers(y, x) = std::pow(1990 + y, 3 - x);
    values(y) = 0.02 * std::pow(y - 10, 2) + 1e-3 * std::pow(y - 10, 3);
  }
  const cv::Matx41d expected(1e-3, -5.98, 11920, -7.92e6);
  cv::Mat x;
  leastSquaresBatch(powers, values, 1, x);
  EXPECT_LE(cv::norm(x / cv::Mat(expected) - 1, cv::NORM_INF), 1e-7);
  EXPECT_TRUE(annex::solve(powers, values, x, cv::DECOMP_CHOLESKY | cv::DECOMP_NORMAL));
  EXPECT_LE(cv::norm(x / cv::Mat(expected) - 1, cv::NORM_INF), 1e-7);
}

TEST_P(LeastSquares, ProductsWithTheResidualsMayUnderflow) {
  for (const auto& [type, scale] : {std::pair(CV_32F, 1e-14), {CV_64F, 1e-140}}) {
    for (const int cols : {3, 40}) {
      const cv::Mat jacobian = randomMat(90, cols, type) * scale;
      const cv::Mat expected = randomMat(cols, 1, type) * (scale * 1e-5);
      cv::Mat x;
      leastSquaresBatch(jacobian, jacobian * expected, 1, x);
      EXPECT_LE(cv::norm(x, expected, cv::NORM_INF | cv::NORM_RELATIVE), 1e-4)
          << type << ' ' << cols;
    }
  }
}

// In each batch the second system has two nearly equal columns, and the third two equal ones.
TEST_P(LeastSquares, OnlyDependentColumnsFailAtAnyShape) {
  for (const int type : kTypes) {
    for (const auto& [rows, cols, sides] :
         {std::tuple(3, 3, 3), {40, 6, 1}, {333, 31, 1}, {3000, 5, 2}, {700, 70, 1}}) {
      for (const double damping : {0.0, 1e-14}) {
        SCOPED_TRACE(cv::format("type %d, %d x %d, damping %g", type, rows, cols, damping));
        const cv::Mat jacobians = randomMat(3 * rows, cols, type);
        const double near = type == CV_32F ? 1e-4 : 1e-8;
        const cv::Mat second = matrixAt(jacobians, 1, rows);
        second.col(2) = second.col(0) + near * second.col(2);
        matrixAt(jacobians, 2, rows).col(0).copyTo(matrixAt(jacobians, 2, rows).col(2));
        jacobians.col(1) *= type == CV_32F ? 1e-25 : 1e-100;
        const cv::Mat residuals = jacobians * randomMat(cols, sides, type);
        cv::Mat x = residuals.clone();
        std::vector<int> status;
        leastSquaresBatch(jacobians, x, 3, x, status, damping, Damping::Diagonal);
        EXPECT_EQ(status, (std::vector{0, 0, damping > 0 && type == CV_64F ? 0 : 3}));
        for (int i = 0; i < 2; ++i) {
          const cv::Mat expected = referenceSolution(matrixAt(jacobians, i, rows),
                                                     matrixAt(residuals, i, rows), damping);
          // The tiny column's coefficient is rounding noise, so the one after it is compared.
          EXPECT_LE(cv::norm(cv::Mat_<double>(x.row(i * cols + 2)), expected.row(2)), 1e-5) << i;
        }
      }
    }
  }
}

TEST_P(LeastSquares, TheStructureOfEachMatrixIsFound) {
  using Is = MatrixStructure;
  for (const int type : kTypes) {
    for (const int order : {2, 5, 32, 131}) {
      const cv::Mat whole = cv::Mat::zeros(5 * order, order + 3, type);
      const cv::Mat batch = whole.colRange(1, order + 1);
      const auto set = [&](int index, int y, int x, double value) {
        batch(cv::Rect(x, index * order + y, 1, 1)) = value;
      };
      for (int i = 0; i < 5; ++i) matrixAt(batch, i, order).diag() = 100;
      for (const int i : {1, 3, 4}) set(i, order - 1, order / 3, 1);
      set(2, order / 3, order - 1, 1);
      set(3, order / 3, order - 1, 1 + 20 * epsilonOf(type));
      set(4, order / 3, order - 1, 1.01);
      std::vector<int> found;
      findStructure(batch, found);
      EXPECT_EQ(found, (std::vector{0, Is::HasLower | Is::Asymmetric, Is::HasUpper | Is::Asymmetric,
                                    Is::HasLower | Is::HasUpper,
                                    Is::HasLower | Is::HasUpper | Is::Asymmetric}));
    }
  }
}

TEST_P(LeastSquares, UpToOrderThreeSolveReadsBothTrianglesAsOpenCvDoes) {
  const cv::Mat matrix(cv::Matx22d(4, 3, 1, 2));
  cv::Mat x;
  EXPECT_TRUE(annex::solve(matrix, cv::Vec2d(1, 1), x, cv::DECOMP_CHOLESKY));
  EXPECT_LE(cv::norm(x, cv::Matx21d(-0.2, 0.6)), 1e-15);
  EXPECT_EQ(annex::invert(GpuMat(matrix), x, cv::DECOMP_CHOLESKY), 1);
  EXPECT_LE(cv::norm(x, cv::Matx22d(0.4, -0.6, -0.2, 0.8)), 1e-15);
}

}  // namespace
}  // namespace annex::test
