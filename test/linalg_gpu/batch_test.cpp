// Whole solves of batches, against OpenCV's LU and SVD in double precision.
#include "linalg_gpu/checks.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SolveBatch);

cv::Mat_<double> damped(const cv::Mat& lower, double lambda, Damping kind) {
  cv::Mat_<double> matrix = symmetric(lower.clone());
  for (int i = 0; i < matrix.rows; ++i)
    matrix(i, i) += lambda * (kind == Damping::Diagonal ? matrix(i, i) : 1);
  return matrix;
}

double relativeError(const cv::Mat_<double>& actual, const cv::Mat_<double>& expected) {
  return cv::norm(actual, expected, cv::NORM_L2 | cv::NORM_RELATIVE);
}

TEST_P(SolveBatch, AgreesWithLuAtEveryKindOfSize) {
  Stream stream;
  int turn = 0;
  for (const int order : {1, 3, 6, 9, 16, 25, 32, 33, 100, 190, 300}) {
    for (const int sides : {1, 3, 9}) {
      const int type = kTypes[++turn % 2];
      const auto kind = static_cast<Damping>(turn / 2 % 2);
      const int count = order <= 32 ? 21 : 2;
      SCOPED_TRACE(cv::format("order %d, %d sides", order, sides));
      cv::Mat matrices = randomSpd(order, type, count);
      spoilUpperTriangles(matrices);
      const cv::Mat rhs = randomMat(matrices.rows, sides, type);
      const cv::Mat_<double> lambdas = cv::abs(randomMat(count, 1, CV_64F));
      GpuMat x = GpuMat(cv::repeat(rhs, 1, 3), stream).colRange(sides, 2 * sides);
      solveBatch(asRegion(matrices), x, x, cv::noArray(), lambdas, kind, stream);
      const cv::Mat actual = downloaded(x);
      for (int i = 0; i < count; ++i) {
        cv::Mat expected;
        cv::solve(damped(matrixAt(matrices, i, order), lambdas(i), kind),
                  cv::Mat_<double>(matrixAt(rhs, i, order)), expected);
        // The matrices' condition numbers are below 10.
        ASSERT_LE(relativeError(matrixAt(actual, i, order), expected), 20 * epsilonOf(type));
      }
    }
  }
}

TEST_P(SolveBatch, LeastSquaresAgreeWithTheSvd) {
  struct Case {
    int rows, order, count, sides;
  };
  for (const int type : kTypes) {
    for (const auto [rows, order, count, sides] : {Case{5, 1, 70, 1},
                                                   {41, 6, 19, 1},
                                                   {3, 6, 5, 1},
                                                   {100, 13, 3, 1},
                                                   {97, 32, 5, 1},
                                                   {50, 6, 3, 2},
                                                   {3000, 7, 2, 1},
                                                   {200, 45, 2, 1}}) {
      SCOPED_TRACE(cv::format("%d x %d", rows, order));
      constexpr double kLambda = 0.25;
      const cv::Mat jacobians = randomMat(rows * count, order, type);
      const cv::Mat residuals = randomMat(rows * count + 9, sides, type).rowRange(0, rows * count);
      cv::Mat x;
      leastSquaresBatch(asRegion(jacobians), residuals, count, x, cv::noArray(), kLambda);
      for (int i = 0; i < count; ++i) {
        cv::Mat_<double> a = matrixAt(jacobians, i, rows).clone();
        cv::Mat_<double> b = matrixAt(residuals, i, rows).clone();
        cv::vconcat(a, std::sqrt(kLambda) * cv::Mat::eye(order, order, CV_64F), a);
        cv::vconcat(b, cv::Mat::zeros(order, sides, CV_64F), b);
        cv::Mat expected;
        cv::solve(a, b, expected, cv::DECOMP_SVD);
        // The solutions are below 1, and the normal equations have conditions of up to 30.
        ASSERT_LE(cv::norm(cv::Mat_<double>(matrixAt(x, i, order)), expected, cv::NORM_INF),
                  100 * epsilonOf(type));
      }
    }
  }
}

TEST_P(SolveBatch, ASingularMatrixGetsZerosAndHarmsNoOther) {
  for (const int type : kTypes) {
    for (const int order : {2, 7, 20, 70, 300}) {
      constexpr int kCount = 12;
      const cv::Mat matrices = randomSpd(order, type, kCount);
      // In every other matrix, the last row repeats the one before it.
      for (int i = 1; i < kCount; i += 2) {
        const cv::Mat matrix = symmetric(matrixAt(matrices, i, order));
        matrix.row(order - 2).copyTo(matrix.row(order - 1));
        matrix.col(order - 2).copyTo(matrix.col(order - 1));
      }
      const cv::Mat ones = cv::Mat::ones(matrices.rows, 1, type);
      cv::Mat x;
      std::vector<int> status;
      solveBatch(matrices, ones, x, status);
      for (int i = 0; i < kCount; ++i) {
        EXPECT_EQ(status[i], i % 2 * order);
        EXPECT_EQ(cv::countNonZero(matrixAt(x, i, order)), i % 2 == 0 ? order : 0);
      }
      EXPECT_TRUE(failsWith("matrix 1 is not positive", [&] { solveBatch(matrices, ones, x); }));
      solveBatch(matrices, ones, x, status, GpuMat(cv::Mat(1, 1, type, cv::Scalar(0.01))));
      EXPECT_EQ(cv::countNonZero(status), 0);
    }
  }
}

TEST_P(SolveBatch, TriangularSolvesUndoTheProducts) {
  for (const int order : {1, 6, 45, 201}) {
    for (const auto& [count, sides] : {std::pair{1, 1}, {3, 1}, {1, 29}, {3, 9}}) {
      cv::Mat factors;
      cholesky(randomSpd(order, CV_64F, count), factors);
      const cv::Mat rhs = randomMat(factors.rows, sides, CV_64F);
      const cv::Mat last = matrixAt(factors, count - 1, order);
      for (const bool transposed : {false, true}) {
        cv::Mat x;
        solveTriangular(factors, rhs, x, transposed);
        const cv::Mat product = (transposed ? last.t() : last) * matrixAt(x, count - 1, order);
        EXPECT_LE(relativeError(product, matrixAt(rhs, count - 1, order)), 10 * DBL_EPSILON);
      }
    }
  }
}

TEST_P(SolveBatch, EmptyAndBadArguments) {
  const cv::Mat two = randomSpd(3, CV_32F, 2);
  cv::Mat x = two.clone();
  solveBatch(cv::Mat(), cv::Mat(), x);
  EXPECT_TRUE(x.empty());
  leastSquaresBatch(cv::Mat(), cv::Mat(), 0, x);
  EXPECT_TRUE(failsWith("one value, or a column of 2", [&] {
    solveBatch(two, two, x, cv::noArray(), std::vector{1.0, 2.0, 3.0});
  }));
  EXPECT_TRUE(failsWith("do not make 4 matrices", [&] { leastSquaresBatch(two, two, 4, x); }));
}

}  // namespace
}  // namespace annex::test
