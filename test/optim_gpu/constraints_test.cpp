// Minima that lie on equalities and inequalities.
#include <numeric>

#include "optim_gpu/functors.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Constraints);

using Body = std::function<double(const double*)>;

struct Task {
  cv::Ptr<GlobalOptimizer> solver(const std::string& name, int evaluations) const {
    cv::Ptr<GlobalOptimizer> optimizer = optimizerNamed(name);
    optimizer->setFunction(cv::makePtr<HostFunction>(dims, cost));
    std::vector<cv::Ptr<cv::MinProblemSolver::Function>> all;
    all.reserve(constraints.size());
    for (const Body& body : constraints) all.emplace_back(cv::makePtr<HostFunction>(dims, body));
    optimizer->setConstraints(all);
    optimizer->setBounds(lower, upper);
    optimizer->setTermCriteria({cv::TermCriteria::COUNT, evaluations, 0});
    return optimizer;
  }

  int dims;
  double lower;
  double upper;
  Body cost;
  std::vector<Body> constraints;
};

// The lowest point of the unit sphere along (1, 2, 1) has the cost -sqrt(6).
Task sphere(double tolerance = 0) {
  const auto miss = [](const double* x) { return cv::normL2Sqr<double, double>(x, 3) - 1; };
  return {3,
          -2,
          2,
          [](const double* x) { return x[0] + 2 * x[1] + x[2]; },
          {[=](const double* x) { return miss(x) - tolerance; },
           [=](const double* x) { return -miss(x) - tolerance; }}};
}

// Gains of 1 to `dims` on shares that add up to at most 3.
Task budget(int dims) {
  const auto cost = [dims](const double* x) {
    double sum = 0;
    for (int d = 0; d < dims; ++d) sum -= (d + 1) * x[d];
    return sum;
  };
  return {
      dims, 0, 1, cost, {[dims](const double* x) { return std::accumulate(x, x + dims, -3.0); }}};
}

TEST_P(Constraints, EveryOptimizerFindsTheMinimumOnAnEquality) {
  for (const std::string& name : kOptimizers) {
    for (const double tolerance : {0.0, 1e-6}) {
      const auto optimizer = sphere(tolerance).solver(name, 2500);
      std::vector<double> x;
      EXPECT_NEAR(optimizer->minimize(x), -std::sqrt(6 * (1 + tolerance)), 1e-8) << name;
      EXPECT_LE(std::abs(cv::norm(x, cv::NORM_L2SQR) - 1), tolerance + 1e-10) << name;
      const GlobalOptimizer::Result result = optimizer->getResults()[0];
      EXPECT_LE(result.evaluations, 2500);
      EXPECT_EQ(result.history.back().cost, result.cost);
    }
  }
}

TEST_P(Constraints, EveryOptimizerFindsAVertexOfTheInequalities) {
  for (const std::string& name : kOptimizers) {
    std::vector<double> x;
    EXPECT_NEAR(budget(8).solver(name, 5000)->minimize(x), -21, 1e-8) << name;
    EXPECT_LE(budget(8).constraints[0](x.data()), 0) << name;
  }
}

// The plane passes through the whole numbers (1, 1, 1), where Rastrigin's function is 3. Every
// other basin on it is higher.
TEST_P(Constraints, TheSearchOnAnEqualityIsGlobal) {
  const auto rastrigin = TestFunction::create(Kind::Rastrigin, std::vector<double>(3, 0.0));
  const Task task{3,
                  -5.12,
                  5.12,
                  [&](const double* x) { return rastrigin->calc(x); },
                  {[](const double* x) { return x[0] + x[1] + x[2] - 3; },
                   [](const double* x) { return 3 - x[0] - x[1] - x[2]; }}};
  EXPECT_NEAR(task.solver("lshade", 20000)->minimize(cv::noArray()), 3, 1e-6);
}

TEST_P(Constraints, ManyVariablesArePolishedInBlocks) {
  constexpr int kDims = 140;
  const Task task{kDims,
                  -1,
                  1,
                  [](const double* x) { return cv::normL2Sqr<double, double>(x, kDims); },
                  {[](const double* x) { return std::accumulate(x, x + kDims, -14.0); },
                   [](const double* x) { return -std::accumulate(x, x + kDims, -14.0); }}};
  EXPECT_NEAR(task.solver("best", 60000)->minimize(cv::noArray()), 1.4, 1e-3);
}

// Runs a session, which is saved and loaded after every step if there is a `path`.
GlobalOptimizer::Result askAndTell(const Task& task, int type, const std::string& path) {
  const auto optimizer = task.solver("cma", 500);
  optimizer->setRuns(2);
  cv::Ptr<OptimizerSession> session = optimizer->start(task.dims, type);
  for (cv::Mat asked; session->ask(asked);) {
    const cv::Mat_<double> points = asked;
    cv::Mat_<double> costs(points.rows, 1);
    cv::Mat_<double> values(points.rows, 2);
    for (int i = 0; i < points.rows; ++i) {
      costs(i) = task.cost(points[i]);
      for (int c = 0; c < 2; ++c) values(i, c) = task.constraints[c](points[i]);
    }
    session->tell(costs, values);
    // A point that only lies in the band around an equality is never reported as feasible.
    const GlobalOptimizer::Result soFar = session->getResults()[0];
    EXPECT_TRUE(soFar.violation > 0 || std::abs(task.constraints[0](soFar.x.ptr<double>())) < 1e-5);
    if (path.empty()) continue;
    session->save(path);
    session = OptimizerSession::load(path);
  }
  return session->getResults()[1];
}

TEST_P(Constraints, AResumedSessionMakesTheSameSearch) {
  const TemporaryFolder folder;
  for (const int type : {CV_32F, CV_64F}) {
    const GlobalOptimizer::Result whole = askAndTell(sphere(), type, "");
    const GlobalOptimizer::Result resumed = askAndTell(sphere(), type, folder / "session.yml");
    EXPECT_NEAR(whole.cost, -std::sqrt(6), type == CV_32F ? 1e-5 : 1e-9);
    EXPECT_TRUE(sameBytes(whole.x, resumed.x));
    EXPECT_EQ(whole.evaluations, resumed.evaluations);
  }
}

}  // namespace
}  // namespace annex::test
