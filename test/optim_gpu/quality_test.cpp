// How close the optimisers come with their defaults.
#include <sstream>

#include "optim_gpu/functors.hpp"
#include "support/backend_test.hpp"
#include "support/folders.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(QualityAtScale);

constexpr int kDims = 30;
constexpr int kEvaluations = 300000;

double medianOf(const std::string& name, Kind kind, bool isFullScale) {
  const int runs = isFullScale ? 10 : 2;
  const auto optimizer = optimizerFor(name, kind, kDims, kEvaluations);
  optimizer->setRuns(runs);
  cv::Mat x;
  optimizer->minimize(x);
  std::vector<double> costs;
  for (const auto& result : optimizer->getResults()) costs.push_back(result.cost);
  std::sort(costs.begin(), costs.end());
  const double median = (costs[runs / 2 - 1] + costs[runs / 2]) / 2;
  std::cout << name << " on function " << static_cast<int>(kind) << ": " << median << '\n';
  return median;
}

TEST_P(QualityAtScale, DifferentialEvolution) {
  for (const Kind kind : {Kind::Sphere, Kind::Ackley, Kind::Griewank})
    EXPECT_LE(medianOf("lshade", kind, isFullScale()), 1e-8);
  EXPECT_LE(medianOf("lshade", Kind::Rastrigin, isFullScale()), 1e-3);
  EXPECT_LE(medianOf("lshade", Kind::Rosenbrock, isFullScale()), 1.5);
}

// The bounds are the medians of pagmo's improved harmony search.
TEST_P(QualityAtScale, HarmonySearch) {
  EXPECT_LE(medianOf("harmony", Kind::Sphere, isFullScale()), 0.46);
  EXPECT_LE(medianOf("harmony", Kind::Rastrigin, isFullScale()), 1.14);
}

TEST_P(QualityAtScale, ScatterSearchAndBacterialForaging) {
  const auto function = TestFunction::create(Kind::Rosenbrock, shiftOf(Kind::Rosenbrock, kDims));
  cv::Mat x(1, kDims, CV_64F);
  cv::RNG rng(1);
  double byChance = HUGE_VAL;
  for (int i = 0; i < kEvaluations; ++i) {
    rng.fill(x, cv::RNG::UNIFORM, -30, 30);
    byChance = std::min(byChance, function->calc(x.ptr<double>()));
  }
  for (const char* name : {"scatter", "foraging"}) {
    EXPECT_LE(medianOf(name, Kind::Sphere, isFullScale()), 1e-2);
    EXPECT_LE(medianOf(name, Kind::Rosenbrock, isFullScale()), byChance / 100);
  }
}

struct Regression {
  const char* name;
  double certified;
  std::vector<double> upper;
  double (*model)(const double* b, double x);
};

// The runs of ten that reach the certified sum of squares.
int successesAt(const Regression& problem, const std::string& name) {
  const std::string file =
      contentOf(dataFolder() / "nist-strd" / (problem.name + std::string(".dat")));
  std::istringstream rows(file.substr(file.find('\n', file.rfind("Data:"))));
  std::vector<cv::Point2d> points;
  for (cv::Point2d point; rows >> point.y >> point.x;) points.push_back(point);
  const auto optimizer = optimizerNamed(name);
  optimizer->setFunction(
      cv::makePtr<HostFunction>(static_cast<int>(problem.upper.size()), [&](const double* b) {
        double sum = 0;
        for (const cv::Point2d& point : points)
          sum += std::pow(point.y - problem.model(b, point.x), 2);
        return sum;
      }));
  optimizer->setBounds(0.0, problem.upper);
  optimizer->setRuns(10);
  cv::Mat x;
  optimizer->minimize(x);
  int successes = 0;
  for (const auto& result : optimizer->getResults())
    successes += std::abs(result.cost / problem.certified - 1) <= 1e-6 ? 1 : 0;
  std::cout << problem.name << " by " << name << ": " << successes << " of 10\n";
  return successes;
}

TEST_P(QualityAtScale, CertifiedRegressions) {
  ANNEX_NEEDS_DATA("nist-strd");
  const std::vector<Regression> problems{
      {"Thurber",
       5.6427082397e3,
       {13000, 15000, 5000, 750, 10, 4, 0.5},
       [](const double* b, double x) {
         return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) /
                (1 + x * (b[4] + x * (b[5] + x * b[6])));
       }},
      {"MGH09",
       3.0750560385e-4,
       {250, 390, 415, 390},
       [](const double* b, double x) { return b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]); }},
      {"Rat43",
       8.7864049080e3,
       {7000, 100, 10, 13},
       [](const double* b, double x) {
         return b[0] / std::pow(1 + std::exp(b[1] - b[2] * x), 1 / b[3]);
       }},
      {"Eckerle4",
       1.4635887487e-3,
       {15, 100, 5000},
       [](const double* b, double x) {
         return b[0] / b[1] * std::exp(-0.5 * std::pow((x - b[2]) / b[1], 2));
       }},
      {"BoxBOD", 1.1680088766e3, {1000, 10}, [](const double* b, double x) {
         return b[0] * (1 - std::exp(-b[1] * x));
       }}};
  for (const Regression& problem : problems) {
    EXPECT_GE(successesAt(problem, "cma"), 9);
    // Thurber's model has poles, which lead most runs of L-SHADE into a local minimum.
    if (problem.name != std::string("Thurber")) {
      EXPECT_GE(successesAt(problem, "lshade"), 9);
    }
  }
}

}  // namespace
}  // namespace annex::test
