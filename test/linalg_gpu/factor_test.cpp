#include "linalg_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Cholesky);

const std::vector<CholeskyOptions> kMethods{{}, {Method::CuSolver}, {Method::Own, 3, 64, 32}};

TEST_P(Cholesky, EveryOrderTo130) {
  for (const int type : kTypes) {
    for (int order = 1; order <= 130; ++order)
      expectFactoring(randomSpd(order, type, order <= 32 ? 37 : 2));
  }
}

TEST_P(Cholesky, AnyLaunchConfiguration) {
  cv::RNG rng(1);
  for (int trial = 0; trial < 24; ++trial) {
    const int type = kTypes[trial % 2];
    const CholeskyOptions options{Method::Own, trial < 4 ? 1 : rng.uniform(1, 300),
                                  32 * rng.uniform(1, 17), 32 * (trial / 2 % 4 + 1)};
    SCOPED_TRACE(cv::format("%d x %d, tile %d", options.blocks, options.threads, options.tile));
    try {
      expectFactoring(randomSpd(rng.uniform(1, 330), type, rng.uniform(1, 3)), options);
    } catch (const cv::Exception& error) {
      EXPECT_NE(error.err.find("shared memory; this GPU has less"), std::string::npos) << error.err;
    }
  }
}

TEST_P(Cholesky, IllConditionedAndBadlyScaledMatrices) {
  for (const CholeskyOptions& options : kMethods) {
    expectFactoring(conditionedSpd(70, CV_32F, 1e6), options);
    expectFactoring(conditionedSpd(70, CV_64F, 1e14), options);
    expectFactoring(kernelSpd(30, CV_32F, 100, 30), options);
    // Here Eigen 5 stays under one rounding, and the CPU back end has just over two.
    expectFactoring(kernelSpd(300, CV_64F, 1e5, 100), options, /*roundings=*/3);
  }
}

TEST_P(Cholesky, InPlaceInRegionsOnAnotherStream) {
  Stream stream;
  for (const CholeskyOptions& options : kMethods) {
    for (const int order : {5, 33, 301}) {
      const int type = kTypes[order % 3 % 2];
      const cv::Mat matrices = randomSpd(order, type, 2);
      cv::Mat host(2 * order + 2, order + 4, type, cv::Scalar(7));
      const cv::Rect rect(1, 1, order, 2 * order);
      matrices.copyTo(host(rect));
      const GpuMat whole(host, stream);
      GpuMat region = whole(rect);
      GpuMat statuses(cv::Mat(2, 3, CV_32S, cv::Scalar(7)), stream);
      GpuMat status = statuses.col(1);
      cholesky(region, region, status, options, stream);
      host = downloaded(whole);
      expectFactors(matrices, host(rect));
      host(rect) = 7;
      EXPECT_EQ(cv::countNonZero(host != 7), 0);
      EXPECT_EQ(cv::sum(downloaded(statuses))[0], 4 * 7);
    }
  }
}

TEST_P(Cholesky, ABadMatrixHasItsOwnStatusAndHarmsNoOther) {
  for (const CholeskyOptions& options : kMethods) {
    for (const int order : {3, 7, 32, 70, 300}) {
      const cv::Mat good = randomSpd(order, CV_32F, 7);
      cv::Mat_<float> matrices = good.clone();
      matrices(order + order / 2, order / 2) = -1;
      matrices(3 * order - 1, order - 1) = -1;
      matrices(3 * order + order - 2, 0) = NAN;
      matrices(5 * order, 0) = 0;
      matrices(6 * order + 1, 1) = INFINITY;
      cv::Mat factors;
      cv::Mat expected;
      std::vector<int> status;
      cholesky(matrices, factors, status, options);
      cholesky(good, expected, cv::noArray(), options);
      EXPECT_EQ(status, (std::vector{0, order / 2 + 1, order, order - 1, 0, 1, 2}));
      for (const int i : {0, 4})
        EXPECT_TRUE(sameBytes(matrixAt(factors, i, order), matrixAt(expected, i, order)));
      EXPECT_TRUE(std::isnan(factors.at<float>(5 * order, 0)));
    }
  }
}

TEST_P(Cholesky, FailsOnNanAndMinusIdentityButNotOnSmallValues) {
  for (const CholeskyOptions& options : kMethods) {
    cv::Mat factor;
    const auto factoring = [&](const cv::Mat& matrix) {
      return [&, matrix] { cholesky(matrix, factor, cv::noArray(), options); };
    };
    EXPECT_TRUE(failsWith("pivot 1 (in row 0)", factoring(cv::Mat(2, 2, CV_32F, cv::Scalar(NAN)))));
    EXPECT_TRUE(failsWith("matrix 0 is not positive", factoring(-cv::Mat::eye(40, 40, CV_64F))));
    for (const double scale : {1e-8, 1e-36, 1e38})
      expectFactoring(scale * cv::Mat::eye(5, 5, CV_32F), options);
  }
}

TEST_P(Cholesky, AnEmptyBatchGivesEmptyResults) {
  cv::Mat result(3, 3, CV_32F);
  GpuMat status(3, 1, CV_32S);
  cholesky(cv::Mat(0, 4, CV_32F), result, status);
  EXPECT_TRUE(result.empty() && status.empty());
  choleskySolve(GpuMat(), GpuMat(), result);
  choleskyInvert(cv::Mat(), result);
  choleskyLogDet(cv::Mat(), result);
  EXPECT_TRUE(result.empty());
}

TEST_P(Cholesky, BadArgumentsAreNamed) {
  const auto factoring = [](const cv::Mat& matrix, const CholeskyOptions& options = {}) {
    return [=] {
      cv::Mat factor;
      cholesky(matrix, factor, cv::noArray(), options);
    };
  };
  const cv::Mat unit = cv::Mat::eye(2, 2, CV_32F);
  EXPECT_TRUE(failsWith("src has 5 rows and 2 columns", factoring(cv::Mat(5, 2, CV_32F))));
  EXPECT_TRUE(failsWith("src is CV_8UC1", factoring(cv::Mat(2, 2, CV_8U))));
  EXPECT_TRUE(failsWith("threads is 48", factoring(unit, {Method::Own, 0, 48})));
  EXPECT_TRUE(failsWith("tile is 160", factoring(unit, {Method::Own, 0, 0, 160})));
  EXPECT_TRUE(failsWith("blocks is -1", factoring(unit, {Method::Own, -1})));
  EXPECT_TRUE(failsWith("cuSOLVER takes no", factoring(unit, {Method::CuSolver, 1})));
}

}  // namespace
}  // namespace annex::test
