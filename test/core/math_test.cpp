// The small maths against OpenCV's.
#include <opencv2/calib3d.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/math/cholesky.hpp>
#include <annex/detail/math/loss.hpp>
#include <annex/detail/math/rotation.hpp>

#include "core/sums.hpp"
#include "support/backend_test.hpp"

namespace annex::test {
namespace {

TEST(SmallMaths, RotationsAgreeWithRodriguesAtEveryAngle) {
  using Rotation = detail::Quaternion<double>;
  cv::RNG random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const double angle = trial < 20   ? 1e-12 * trial
                         : trial < 60 ? CV_PI - 1e-9
                                      : random.uniform(0.0, CV_PI);
    const cv::Vec3d v = angle * cv::normalize(cv::Vec3d(random.gaussian(1), random.gaussian(1),
                                                        random.gaussian(1)));
    cv::Matx33d expected;
    cv::Rodrigues(v, expected);
    const Rotation rotation = Rotation::ofVector({v[0], v[1], v[2]});
    EXPECT_LT(cv::norm(cv::Matx33d(rotation.matrix().at) - expected), 1e-14);
    EXPECT_LT(cv::norm(cv::Matx33d((rotation * rotation).matrix().at) - expected * expected),
              1e-14);
    const detail::Vec3<double> back = Rotation::ofMatrix(rotation.matrix()).vector();
    EXPECT_LT(cv::norm(cv::Vec3d(back.x, back.y, back.z) - v), 1e-14);
  }
}

TEST(SmallMaths, CholeskyFactorsInvertsAndSolves) {
  cv::Matx<double, 5, 7> root;
  cv::RNG(1).fill(root, cv::RNG::NORMAL, 0, 1);
  const cv::Matx<double, 5, 5> matrix = root * root.t();
  cv::Matx<double, 5, 5> work;
  const auto at = [&](int row, int col) -> double& { return work(row, col); };
  const auto asItIs = [](int /*k*/, double pivot) { return pivot; };
  for (int i = 0; i < 25; ++i) work.val[i] = i % 5 <= i / 5 ? matrix.val[i] : 0;
  ASSERT_TRUE(detail::factorCholesky(detail::OneThread(), 5, at, asItIs));
  EXPECT_LT(cv::norm(work * work.t() - matrix), 1e-13);
  detail::invertLower(5, at);
  EXPECT_LT(cv::norm(work.t() * work - matrix.inv()), 1e-12);

  cv::Vec<double, 5> x(1, -2, 3, 0, 5);
  const cv::Vec<double, 5> expected = (matrix + decltype(work)::eye()).solve(x, cv::DECOMP_LU);
  work = matrix;
  detail::solveDamped(at, 1.0, x.val);
  EXPECT_LT(cv::norm(x - expected), 1e-13);
  work = -matrix;
  EXPECT_FALSE(detail::factorCholesky(detail::OneThread(), 5, at, asItIs));
}

TEST(SmallMaths, ALossesWeightIsItsSlope) {
  for (const auto loss : {detail::huber<double>, detail::cauchy<double>}) {
    for (const double squared : {0.0, 1.0, 9.0, 400.0})
      EXPECT_NEAR((loss(squared + 1e-6, 4).cost - loss(squared, 4).cost) * 1e6,
                  loss(squared, 4).weight, 1e-6);
  }
}

ANNEX_SUITE(Executors);

template <int N>
std::vector<double> sumsOnBackend(const std::vector<uint32_t>& starts) {
  detail::Context& context = detail::contextOf(Stream::Null());
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return harmonicSumsOnGpu(context, N, starts);
#endif
  return harmonicSums<N>(detail::CpuExecutor{context}, starts);
}

template <int N>
void checkSums(const std::vector<uint32_t>& starts) {
  const std::vector<double> sums = sumsOnBackend<N>(starts);
  EXPECT_EQ(sums, sumsOnBackend<N>(starts));
  const size_t segments = starts.size() - 1;
  for (int k = 0; k < N; ++k) {
    double all = 0;
    for (size_t segment = 0; segment < segments; ++segment) {
      double expected = 0;
      for (uint32_t i = starts[segment]; i < starts[segment + 1]; ++i)
        expected += 1.0 / (i + k + 1);
      EXPECT_NEAR(sums[segment * N + k], expected, 1e-11);
      all += expected;
    }
    EXPECT_NEAR(sums[segments * N + k], all, 1e-11);
  }
}

TEST_P(Executors, SumSegmentsAndAllInAFixedOrder) {
  for (const std::vector<uint32_t>& starts :
       {std::vector<uint32_t>{0, 0}, {0, 1, 1, 34, 700, 600011}}) {
    checkSums<1>(starts);
    checkSums<kManySums>(starts);
  }
}

}  // namespace
}  // namespace annex::test
