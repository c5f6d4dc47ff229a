// Large matrices and large batches.
#include "linalg_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CholeskyAtScale);
ANNEX_GPU_SUITE(CholeskyOnGpuAtScale);

TEST_P(CholeskyAtScale, PublicMatricesAreAsAccurateAsWithLapack) {
  ANNEX_NEEDS_DATA("spd");
  struct Known {
    const char* name;
    double residuals[2];
  };
  for (const Known& known : {Known{"bcsstk03", {2.90e-8, 7.64e-17}},
                             {"nos7", {2.49e-7, 3.28e-16}},
                             {"1138_bus", {4.39e-8, 1.82e-16}},
                             {"bcsstk14", {2.35e-7, 4.17e-16}}}) {
    for (const int i : {0, 1}) {
      const cv::Mat matrix = publicSpd(known.name, kTypes[i]);
      ASSERT_FALSE(matrix.empty());
      cv::Mat factor;
      cholesky(matrix, factor);
      EXPECT_LE(reference::residual(matrix, factor), 4 * known.residuals[i]) << known.name;
    }
  }
}

TEST_P(CholeskyAtScale, HugeBatchesOfTinyMatrices) {
  for (const auto& [count, order] : {std::pair{524281, 2}, {262144, 10}}) {
    const cv::Mat matrices = randomSpd(order, CV_32F, count);
    cv::Mat sides(matrices.rows, 1, CV_32F, cv::Scalar(1));
    cv::Mat factors;
    cv::Mat others;
    cv::Mat x;
    cholesky(matrices, factors);
    cholesky(matrices, others, cv::noArray(), {Method::CuSolver});
    EXPECT_LE(cv::norm(factors, others, cv::NORM_INF), 1e-5);
    choleskySolve(factors, sides, x);
    for (int i = count - 1; i >= 0; i -= 997) {
      const cv::Mat matrix = matrixAt(matrices, i, order);
      expectFactors(matrix, matrixAt(factors, i, order));
      ASSERT_LE(reference::solveError(matrix, matrixAt(x, i, order), sides), 4 * FLT_EPSILON);
    }
  }
}

TEST_P(CholeskyOnGpuAtScale, BlockedOrders) {
  expectFactoring(randomSpd(6701, CV_32F, 2));
  expectFactoring(randomSpd(4701, CV_64F, 2));
  try {
    expectFactoring(randomSpd(4900, CV_32F), {Method::Own, 7, 96, 96});
  } catch (const cv::Exception& error) {
    // A GPU with 64 KB of shared memory refuses that tile.
    EXPECT_NE(error.err.find("needs 69120 bytes of shared memory"), std::string::npos) << error.err;
    expectFactoring(randomSpd(4900, CV_32F), {Method::Own, 7, 96, 64});
  }
  expectFactoring(randomSpd(1000, CV_32F, 5));
}

TEST_P(CholeskyOnGpuAtScale, BlockedOrdersInPlaceInRegions) {
  for (const auto& [order, type] : {std::pair{4651, CV_32F}, {2601, CV_64F}}) {
    const cv::Mat matrix = randomSpd(order, type);
    // Of the first array only the matrix is ever written; the second has a frame to keep.
    GpuMat pitched(matrix);
    cholesky(pitched, pitched);
    expectFactors(matrix, downloaded(pitched));

    cv::Mat host(order + 2, order + 4, type, cv::Scalar(7));
    const cv::Rect rect(1, 1, order, order);
    matrix.copyTo(host(rect));
    const GpuMat whole(host);
    GpuMat region = whole(rect);
    cholesky(region, region);
    host = downloaded(whole);
    expectFactors(matrix, host(rect));
    host(rect) = 7;
    EXPECT_EQ(cv::countNonZero(host != 7), 0);
  }
}

TEST_P(CholeskyOnGpuAtScale, TensorCoresKeepSinglePrecision) {
  expectFactoring(kernelSpd(4700, CV_32F, 300));
  expectFactoring(kernelSpd(4700, CV_32F, 300, 30));
  // The first term of each sum is far larger than the thousands after it.
  const cv::Mat onesAndIdentity = cv::Mat::eye(4700, 4700, CV_32F) + 1;
  expectFactoring(onesAndIdentity.clone());
  expectFactoring(kernelSpd(4700, CV_32F, 300), {Method::PlainFloat});
}

TEST_P(CholeskyOnGpuAtScale, ABadPivotFarDown) {
  for (const int type : kTypes) {
    cv::Mat matrices = randomSpd(4700, type, 2);
    matrices.row(2777).col(5) = NAN;
    GpuMat factors;
    std::vector<int> status;
    cholesky(matrices, factors, status);
    EXPECT_EQ(status, (std::vector{2778, 0}));
  }
}

TEST_P(CholeskyOnGpuAtScale, ABatchedSolveAtOrder12161) {
  constexpr int kOrder = 12161;
  const cv::Mat matrices = randomSpd(kOrder, CV_32F, 2);
  const cv::Mat sides = matrices.colRange(0, 2).clone();
  GpuMat factors(matrices);
  cv::Mat x;
  cholesky(factors, factors);
  choleskySolve(factors, sides, x);
  for (const int i : {0, 1}) {
    EXPECT_LE(reference::solveError(matrixAt(matrices, i, kOrder), matrixAt(x, i, kOrder),
                                    matrixAt(sides, i, kOrder)),
              FLT_EPSILON);
  }
}

TEST_P(CholeskyOnGpuAtScale, MoreThan2To31Elements) {
  if (Stream::Null().deviceInfo().freeMemory < size_t{12} << 30) GTEST_SKIP() << "needs 12 GiB";
  for (const int order : {32, 64, 320}) {
    const int parts = 257;
    const cv::Mat part = randomSpd(order, CV_32F, (1 << 23) / (order * order) + 1);
    const GpuMat one(part);
    GpuMat all(parts * part.rows, order, CV_32F);
    for (int i = 0; i < parts; ++i) {
      GpuMat region = all.rowRange(i * part.rows, (i + 1) * part.rows);
      one.copyTo(region);
    }
    cholesky(all, all);
    GpuMat x(all.rows, 1, CV_32F);
    choleskySolve(all, x.setTo(1), x);
    const cv::Mat last = part.rowRange(part.rows - order, part.rows);
    expectFactors(last, downloaded(all.rowRange(all.rows - order, all.rows)));
    EXPECT_LE(reference::solveError(last, downloaded(x.rowRange(all.rows - order, all.rows)),
                                    cv::Mat::ones(order, 1, CV_32F)),
              FLT_EPSILON);
  }
  Stream::Null().trimMemory();
}

}  // namespace
}  // namespace annex::test
