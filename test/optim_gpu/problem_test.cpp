// Constraints, integers, starting points, the polish, and problems whose answers are known.
#include "optim_gpu/functors.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Problems);
ANNEX_SUITE(ProblemsAtScale);

using Body = std::function<double(const double*)>;

cv::Ptr<GlobalOptimizer> solverOf(const std::string& name, int dims, double bound, int evaluations,
                                  const Body& body) {
  cv::Ptr<GlobalOptimizer> optimizer = optimizerNamed(name);
  optimizer->setFunction(cv::makePtr<HostFunction>(dims, body));
  optimizer->setBounds(-bound, bound);
  optimizer->setTermCriteria({cv::TermCriteria::COUNT + cv::TermCriteria::EPS, evaluations, 1e-12});
  return optimizer;
}

// Its axes lie askew, and their curvatures span 1e6.
double ellipsoid(const double* x, int dims) {
  double sum = 0;
  double along = 0;
  for (int d = 0; d < dims; ++d) {
    along += x[d] - 1;
    sum += std::pow(1e6, d / (dims - 1.0)) * along * along;
  }
  return sum;
}

TEST_P(ProblemsAtScale, AConstrainedMinimumLiesOnTheCircle) {
  for (const std::string& name : kOptimizers) {
    const auto optimizer = solverOf(name, 2, 5, 6000, [](const double* x) { return x[0] + x[1]; });
    optimizer->setConstraints(
        {cv::makePtr<HostFunction>(2, [](const double* x) { return std::hypot(x[0], x[1]) - 1; }),
         cv::makePtr<HostFunction>(2, [](const double* x) { return -0.6 - x[0]; })});
    std::vector<double> x;
    EXPECT_NEAR(optimizer->minimize(x), -1.4,
                name == "cma" || name == "lshade" ? 1e-7
                : name == "foraging"              ? 0.2
                                                  : 2e-2)
        << name;
    EXPECT_TRUE(std::hypot(x[0], x[1]) <= 1 && x[0] >= -0.6) << name;
  }
}

TEST_P(Problems, WithoutAFeasiblePointTheLeastViolationIsReported) {
  const auto optimizer = optimizerFor("cma", Kind::Sphere, 1, 400, CV_32F);
  optimizer->setConstraints(
      {cv::makePtr<HostFunction>(1, [](const double* x) { return 2 + std::abs(x[0] - 7); })});
  EXPECT_TRUE(failsWith("meets the constraints", [&] { optimizer->minimize(cv::noArray()); }));
  const GlobalOptimizer::Result result = optimizer->getResults()[0];
  EXPECT_NEAR(result.violation, 2, 1e-3);
  EXPECT_NEAR(result.x.at<double>(0), 7, 1e-3);
  EXPECT_EQ(result.cost, HUGE_VAL);
}

TEST_P(ProblemsAtScale, IntegerVariablesAreWholeAndWithinTheirBounds) {
  for (const std::string& name : kOptimizers) {
    const auto optimizer = solverOf(name + "+polish", 3, 7.5, 3000, [&](const double* x) {
      EXPECT_TRUE(x[0] == std::rint(x[0]) && x[2] == std::rint(x[2]) && std::abs(x[2]) <= 7)
          << name;
      return std::pow(x[0] - 2.3, 2) + std::pow(x[1] - 0.25, 2) - x[2];
    });
    optimizer->setIntegerVariables({0, 2});
    cv::Mat x;
    optimizer->minimize(x);
    EXPECT_LE(cv::norm(x, cv::Matx13d(2, 0.25, 7)), 1e-6) << name << x;
    optimizer->setBounds(0.1, 0.9);
    EXPECT_TRUE(failsWith("no integer is within", [&] { optimizer->minimize(x); }));
  }
}

TEST_P(Problems, TheFirstPopulationHoldsTheCallersPoints) {
  const cv::Mat wide = cv::Mat_<float>({2, 3}, {1, 2, 0, 500, -3, 0});
  for (const std::string& name : kOptimizers) {
    const auto optimizer = optimizerFor(name, Kind::Sphere, 2, 1000);
    optimizer->setInitialPopulation(wide.colRange(0, 2));
    cv::Mat points;
    optimizer->start(2)->ask(points);
    EXPECT_EQ(cv::norm(points.rowRange(0, 2), cv::Matx22d(1, 2, 100, -3)), 0) << name;
    EXPECT_TRUE(failsWith("has 2 columns", [&] { optimizer->start(3); }));
  }
}

TEST_P(ProblemsAtScale, ThePolishFinishesWhatAnyOptimizerBegins) {
  for (const std::string& name : kOptimizers) {
    int evaluations = 0;
    const auto optimizer = solverOf(name + "+polish", 3, 5, 2000, [&](const double* x) {
      ++evaluations;
      // The last variable's minimum is on its bound.
      return std::pow(x[0] + x[1] - 3, 2) + 100 * std::pow(x[0] - x[1] + 1, 2) + x[2];
    });
    EXPECT_NEAR(optimizer->minimize(cv::noArray()), -5, 1e-10) << name;
    EXPECT_LE(evaluations, 2000);
    EXPECT_EQ(optimizer->getResults()[0].evaluations, evaluations);
  }
}

// Within these bounds, pycma needs from 4,800 to 11,300 evaluations, depending on its seed.
TEST_P(ProblemsAtScale, CmaLearnsASkewedEllipsoid) {
  const auto optimizer =
      solverOf("cma", 10, 5, 12000, [](const double* x) { return ellipsoid(x, 10); });
  EXPECT_LE(optimizer->minimize(cv::noArray()), 1e-8);
}

TEST_P(ProblemsAtScale, CmaWorksInManyDimensions) {
  for (const int dims : {70, 600}) {
    const auto optimizer = optimizerFor("cma", Kind::Sphere, dims, 150 * dims);
    EXPECT_LE(optimizer->minimize(cv::noArray()), 1e-4) << dims;
  }
}

TEST_P(ProblemsAtScale, ConvergenceIsNotReportedFarFromTheMinimum) {
  const auto sphere = [](const double* x) { return cv::normL2Sqr<double, double>(x, 10); };
  for (const auto& [name, bound] :
       {std::pair("best", 100.0), {"lshade", 1e15}, {"rand", 1e15}, {"cma", 1e15}}) {
    const auto optimizer = solverOf(name, 10, bound, 200000, sphere);
    if (const auto cma = optimizer.dynamicCast<CmaEs>()) cma->setRestarts(0);
    EXPECT_LE(optimizer->minimize(cv::noArray()), 1e-9) << name;
    EXPECT_EQ(optimizer->getResults()[0].reason, GlobalOptimizer::Stop::Converged) << name;
  }
}

}  // namespace
}  // namespace annex::test
