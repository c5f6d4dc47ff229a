// What follows from a factor, and the counterparts of OpenCV's functions.
#include <Eigen/Core>

#include <annex/linalg_eigen.hpp>

#include "linalg_gpu/checks.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CholeskySolve);

TEST_P(CholeskySolve, SolvesInvertsAndTakesDeterminants) {
  struct Case {
    int order, count, sides;
  };
  for (const int type : kTypes) {
    for (const auto [order, count, sides] : {Case{1, 1, 1},
                                             {6, 43, 9},
                                             {31, 3, 2},
                                             {45, 1, 1},
                                             {45, 1, 13},
                                             {70, 3, 1},
                                             {70, 3, 11}}) {
      SCOPED_TRACE(cv::format("%d of order %d, %d sides", count, order, sides));
      const cv::Mat matrices = randomSpd(order, type, count);
      const cv::Mat rhs = randomMat(matrices.rows, sides, type);
      cv::Mat factors;
      cholesky(matrices, factors);
      spoilUpperTriangles(factors);
      GpuMat x = GpuMat(cv::repeat(rhs, 1, 3)).colRange(sides, 2 * sides);
      choleskySolve(asRegion(factors), x, x);
      std::vector<double> logDets;
      choleskyLogDet(factors, logDets);
      choleskyInvert(factors, factors);
      for (int i = 0; i < count; ++i) {
        const cv::Mat matrix = matrixAt(matrices, i, order);
        const cv::Mat inverse = matrixAt(factors, i, order);
        const double epsilon = epsilonOf(type);
        EXPECT_LE(reference::solveError(matrix, matrixAt(downloaded(x), i, order),
                                        matrixAt(rhs, i, order)),
                  2 * epsilon);
        EXPECT_LE(reference::solveError(matrix, inverse, cv::Mat::eye(order, order, type)),
                  2 * epsilon);
        EXPECT_EQ(cv::norm(inverse, inverse.t()), 0);
        const cv::Mat_<double> doubles = symmetric(matrix.clone());
        EXPECT_NEAR(logDets[i], std::log(cv::determinant(doubles)), 20 * order * epsilon);
      }
    }
  }
}

TEST_P(CholeskySolve, AnswersAsOpenCvDoes) {
  for (const int type : kTypes) {
    const double tolerance = 100 * epsilonOf(type);
    const cv::Mat matrix = symmetric(randomSpd(50, type));
    const cv::Mat rhs = randomMat(50, 3, type);
    cv::Mat expected;
    cv::Mat actual = rhs.clone();
    cv::solve(matrix, rhs, expected, cv::DECOMP_CHOLESKY);
    EXPECT_TRUE(annex::solve(matrix, actual, actual, cv::DECOMP_CHOLESKY));
    EXPECT_LE(cv::norm(actual, expected, cv::NORM_INF), tolerance);

    const int normal = cv::DECOMP_CHOLESKY + cv::DECOMP_NORMAL;
    actual = randomMat(50, 7, type);
    cv::solve(actual, rhs, expected, normal);
    EXPECT_TRUE(annex::solve(actual, rhs, actual, normal));
    EXPECT_LE(cv::norm(actual, expected, cv::NORM_INF), tolerance);

    EXPECT_EQ(annex::invert(matrix, actual, cv::DECOMP_CHOLESKY),
              cv::invert(matrix, expected, cv::DECOMP_CHOLESKY));
    EXPECT_LE(cv::norm(actual, expected, cv::NORM_INF), tolerance);

    EXPECT_EQ(annex::invert(-matrix, actual, cv::DECOMP_CHOLESKY), 0);
    EXPECT_TRUE(sameBytes(actual, cv::Mat::zeros(50, 50, type)));
    EXPECT_FALSE(annex::solve(-matrix, rhs, actual, cv::DECOMP_CHOLESKY));
    EXPECT_TRUE(sameBytes(actual, cv::Mat::zeros(50, 3, type)));
  }
  cv::Vec2d x;
  EXPECT_TRUE(annex::solve(cv::Matx22d(4, 0, 0, 1), cv::Vec2d(8, 3), x, cv::DECOMP_CHOLESKY));
  EXPECT_EQ(x, cv::Vec2d(2, 3));
}

// Host arrays of this size never reach the GPU, so each call is also made with device arrays.
TEST_P(CholeskySolve, RefusesSingularMatricesAtAnyScale) {
  for (const int type : kTypes) {
    for (const double scale : {2.0, 3.0, 0.7, 1e-30, 1e30}) {
      const cv::Mat singular(2, 2, type, cv::Scalar(scale));
      const cv::Mat regular = singular + scale * cv::Mat::eye(2, 2, type);
      const cv::Mat rhs = regular.col(0);
      cv::Mat x;
      EXPECT_FALSE(annex::solve(singular, rhs, x, cv::DECOMP_CHOLESKY));
      EXPECT_FALSE(annex::solve(GpuMat(singular), rhs, x, cv::DECOMP_CHOLESKY));
      EXPECT_EQ(annex::invert(singular, x, cv::DECOMP_CHOLESKY), 0);
      EXPECT_EQ(annex::invert(GpuMat(singular), x, cv::DECOMP_CHOLESKY), 0);
      EXPECT_EQ(cv::countNonZero(x), 0);
      EXPECT_TRUE(annex::solve(regular, rhs, x, cv::DECOMP_CHOLESKY));
      EXPECT_TRUE(annex::solve(GpuMat(regular), rhs, x, cv::DECOMP_CHOLESKY));
      EXPECT_EQ(annex::invert(GpuMat(regular), x, cv::DECOMP_CHOLESKY), 1);
    }
  }
  cv::Mat x;
  EXPECT_FALSE(solveMixed(cv::Matx22d::all(2), cv::Vec2d(1, 1), x).solved);
  EXPECT_FALSE(solveMixed(cv::Matx22d::all(7), cv::Vec2d(1, 1), x).solved);
}

TEST_P(CholeskySolve, HostAndDeviceArraysGiveOpenCvsAnswersAtEveryOrder) {
  for (const bool isOptimized : {false, true}) {
    cv::setUseOptimized(isOptimized);
    for (const int order : {1, 2, 3, 4, 5, 8, 9, 13, 25, 49, 193, 400}) {
      const int type = kTypes[order % 3 % 2];
      const cv::Mat matrix = symmetric(randomSpd(order, type));
      const cv::Mat_<double> expected = cv::Mat_<double>(matrix).inv();
      const auto expectInverse = [&](const cv::Mat_<double>& actual) {
        EXPECT_LE(cv::norm(actual, expected, cv::NORM_L2 | cv::NORM_RELATIVE), 20 * epsilonOf(type))
            << order;
      };
      cv::Mat x = matrix.clone();
      annex::invert(x, x, cv::DECOMP_CHOLESKY);
      expectInverse(x);
      EXPECT_EQ(cv::norm(x, x.t()), 0);
      annex::invert(GpuMat(matrix), x, cv::DECOMP_CHOLESKY);
      expectInverse(x);
      x = matrix.clone();
      annex::solve(x, cv::Mat(cv::Mat::eye(order, order, type)), x, cv::DECOMP_CHOLESKY);
      expectInverse(x);
    }
  }
}

// In OpenCV 5 such a matrix has one dimension.
TEST_P(CholeskySolve, AMatrixOverAVectorIsAColumn) {
  const std::vector<double> rhs{4, 8, 12, 16};
  std::vector<double> x;
  ASSERT_TRUE(annex::solve(4 * cv::Mat::eye(4, 4, CV_64F), cv::Mat(rhs), x, cv::DECOMP_CHOLESKY));
  EXPECT_EQ(x, std::vector<double>({1, 2, 3, 4}));
}

TEST_P(CholeskySolve, WritesIntoEigenMatrices) {
  Eigen::MatrixXd whole = Eigen::MatrixXd::Ones(9, 9) + 3 * Eigen::MatrixXd::Identity(9, 9);
  const Eigen::MatrixXd matrix = whole.block(1, 1, 7, 7);
  const Eigen::VectorXd rhs = Eigen::VectorXd::LinSpaced(7, 1, 2);
  Eigen::VectorXd x(7);
  EXPECT_TRUE(annex::solve(asTransposedMat(matrix), asMat(rhs), asMat(x), cv::DECOMP_CHOLESKY));
  EXPECT_LE((matrix * x - rhs).norm(), 1e-14);

  Eigen::Matrix<double, 7, 7, Eigen::RowMajor> lower;
  cholesky(asTransposedMat(whole.block(1, 1, 7, 7)), asMat(lower));
  EXPECT_LE((lower * lower.transpose() - matrix).norm(), 1e-14);
  EXPECT_TRUE(
      failsWith("factor is fixed at 7x7", [&] { cholesky(asTransposedMat(whole), asMat(lower)); }));
}

TEST_P(CholeskySolve, MixedPrecisionReachesDoubleOrSaysThatItFellBack) {
  const auto solving = [](cv::Mat matrix, int sides) {
    cv::Mat rhs = randomMat(matrix.rows, sides, CV_64F);
    if (sides > 1) rhs.col(1) = 0;
    spoilUpperTriangles(matrix);
    cv::Mat x;
    const Refinement outcome = solveMixed(matrix, rhs, x);
    EXPECT_TRUE(outcome.solved);
    EXPECT_LE(reference::solveError(matrix, x, rhs), 2 * DBL_EPSILON);
    return outcome;
  };
  for (const cv::Mat& matrix : {randomSpd(1, CV_64F), randomSpd(333, CV_64F),
                                conditionedSpd(60, CV_64F, 1e5), kernelSpd(90, CV_64F, 5, 100)}) {
    EXPECT_FALSE(solving(matrix, 1).fellBack);
    EXPECT_LE(solving(matrix, 3).iterations, 7);
  }
  EXPECT_TRUE(solving(conditionedSpd(60, CV_64F, 1e12), 1).fellBack);
  cv::Mat x;
  EXPECT_FALSE(solveMixed(-cv::Mat::eye(3, 3, CV_64F), cv::Mat::ones(3, 1, CV_64F), x).solved);
}

TEST_P(CholeskySolve, BadArgumentsAreNamed) {
  const cv::Mat unit = cv::Mat::eye(3, 3, CV_32F);
  cv::Mat x;
  EXPECT_TRUE(failsWith("rhs has 2 rows", [&] { choleskySolve(unit, unit.rowRange(0, 2), x); }));
  EXPECT_TRUE(failsWith("rhs is CV_64FC1", [&] { choleskySolve(unit, cv::Mat(3, 1, CV_64F), x); }));
  EXPECT_TRUE(
      failsWith("must be DECOMP_CHOLESKY", [&] { annex::solve(unit, unit, x, cv::DECOMP_LU); }));
  EXPECT_TRUE(
      failsWith("must be square", [&] { annex::invert(unit.col(0), x, cv::DECOMP_CHOLESKY); }));
  EXPECT_TRUE(failsWith("must be CV_64FC1", [&] { solveMixed(unit, unit, x); }));
}

}  // namespace
}  // namespace annex::test
