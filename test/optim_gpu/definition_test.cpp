// Watches the candidates, to see that the algorithms and functions are what they are defined as.
#include <set>

#include <annex/detail/philox.hpp>

#include "support/backend_test.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Definitions);

using Steps = std::vector<cv::Mat_<double>>;

// The cost is the first coordinate, and the bounds are 0 and 1.
Steps watch(GlobalOptimizer& optimizer, int dims, int population, int evaluations) {
  Steps steps;
  optimizer.setFunction(
      BatchFunction::create(dims, CV_64F, [&](const GpuMat& x, GpuMat& costs, Stream& stream) {
        x.download(steps.emplace_back(), stream);
        x.col(0).copyTo(costs, stream);
      }));
  optimizer.setBounds(0.0, 1.0);
  optimizer.setPopulationSize(population);
  optimizer.setTermCriteria({cv::TermCriteria::COUNT, evaluations, 0});
  cv::Mat x;
  optimizer.minimize(x);
  return steps;
}

// Calls body(a, b, c) for all distinct rows other than `self`, until it holds.
template <typename Body>
bool anyDonors(int rows, int self, Body body) {
  for (int code = 0; code < rows * rows * rows; ++code) {
    const std::vector<int> donors{code % rows, code / rows % rows, code / rows / rows};
    if (std::set<int>{self, donors[0], donors[1], donors[2]}.size() == 4 &&
        body(donors[0], donors[1], donors[2]))
      return true;
  }
  return false;
}

TEST(Philox, GivesThePublishedAnswer) {
  const detail::Draw draw =
      detail::philox({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0xa4093822, 0x299f31d0);
  EXPECT_EQ(std::vector(draw.words, draw.words + 4),
            (std::vector<uint32_t>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(Definitions, EvolutionUsesDistinctDonorsAndOneForcedCoordinate) {
  for (const Strategy strategy : {Strategy::Rand1Bin, Strategy::Best1Bin}) {
    const cv::Ptr<DifferentialEvolution> optimizer = DifferentialEvolution::create(strategy);
    optimizer->setCrossover(0);
    optimizer->setWeight(0.37);
    optimizer->setDither(0);
    const Steps steps = watch(*optimizer, 35, 5, 30);
    cv::Mat_<double> parents = steps[0].clone();
    for (size_t step = 1; step < steps.size(); ++step) {
      double least = 0;
      cv::minMaxLoc(parents.col(0), &least);
      for (int i = 0; i < 5; ++i) {
        std::vector<cv::Point> changed;
        cv::findNonZero(steps[step].row(i) != parents.row(i), changed);
        // Later, the same donors may give the same value again.
        if (changed.empty() && step > 1) continue;
        ASSERT_EQ(changed.size(), 1);
        const int d = changed[0].x;
        int best = 0;
        while (parents(best, 0) != least) ++best;
        EXPECT_TRUE(anyDonors(5, i, [&](int a, int b, int c) {
          const double mutant = parents(strategy == Strategy::Rand1Bin ? a : best, d) +
                                0.37 * (parents(b, d) - parents(c, d));
          const double limit = std::clamp(mutant, 0.0, 1.0);
          return std::abs(steps[step](i, d) -
                          (limit == mutant ? mutant : (limit + parents(i, d)) / 2)) < 1e-14;
        }));
      }
      for (int i = 0; i < 5; ++i) {
        if (steps[step](i, 0) <= parents(i, 0)) steps[step].row(i).copyTo(parents.row(i));
      }
    }
  }
}

TEST_P(Definitions, LShadeShrinksItsPopulationLinearly) {
  int evaluations = 0;
  for (const cv::Mat& step : watch(*DifferentialEvolution::create(), 2, 40, 500)) {
    EXPECT_EQ(step.rows, std::min(500 - evaluations, 4 + cvRound(36 * (1 - evaluations / 500.0))));
    evaluations += step.rows;
  }
}

TEST_P(Definitions, HarmoniesComeFromTheBestSoFar) {
  const cv::Ptr<HarmonySearch> optimizer = HarmonySearch::create();
  optimizer->setMemoryRate(1);
  optimizer->setPitchRate(0);
  const Steps steps = watch(*optimizer, 3, 30, 150);
  std::vector<double> costs(steps[0].col(0).clone());
  for (size_t step = 1; step < steps.size(); ++step) {
    std::sort(costs.begin(), costs.end());
    costs.resize(30);
    for (int i = 0; i < 30; ++i) {
      EXPECT_TRUE(std::binary_search(costs.begin(), costs.begin() + 30, steps[step](i, 0)));
      costs.push_back(steps[step](i, 0));
    }
  }
}

TEST_P(Definitions, ScatterSearchStartsDiverseAndCombinesPairs) {
  const cv::Ptr<ScatterSearch> optimizer = ScatterSearch::create();
  optimizer->setLocalSteps(0);
  const Steps steps = watch(*optimizer, 3, 12, 400);
  for (int d = 0; d < 3; ++d) EXPECT_EQ(cv::countNonZero(steps[0].col(d) < 0.25), 3);
  ASSERT_EQ(steps[1].rows, 10) << "the pairs of five";
  int onLines = 0;
  for (int i = 0; i < 10; ++i) {
    const cv::Vec3d child = steps[1].row(i);
    const bool clamped = !cv::checkRange(child, true, nullptr, 1e-300, 1);
    onLines += clamped || anyDonors(12, -1, [&](int a, int b, int) {
                 const cv::Vec3d from = steps[0].row(a);
                 return cv::norm((child - from).cross(cv::Vec3d(steps[0].row(b)) - from)) < 1e-14;
               });
  }
  EXPECT_EQ(onLines, 10);
  const auto hasRows = [](int rows) {
    return [=](const cv::Mat& step) { return step.rows == rows; };
  };
  EXPECT_TRUE(std::any_of(steps.begin() + 1, steps.end(), hasRows(12))) << "a restart";
  EXPECT_FALSE(std::all_of(steps.begin() + 1, steps.begin() + 9, hasRows(10)))
      << "old pairs are left out";
}

TEST_P(Definitions, ABacteriumSwimsOnOnlyWhileThatHelps) {
  const cv::Ptr<BacterialForaging> optimizer = BacterialForaging::create();
  optimizer->setLifetime(100);
  const Steps steps = watch(*optimizer, 3, 30, 600);
  int swims = 0;
  for (int cell = 0; cell < 30; ++cell) {
    const auto at = [&](int step) { return cv::Vec3d(steps[step].row(cell)); };
    if (!cv::checkRange(at(9), true, nullptr, 0.01, 0.99)) continue;
    for (int step = 9; step < 19; ++step) {
      const cv::Vec3d move = at(step) - at(step - 1);
      if (cv::normalize(move).dot(cv::normalize(at(step + 1) - at(step))) < 1 - 1e-9) continue;
      EXPECT_LT(move[0], 0);
      ++swims;
    }
  }
  EXPECT_GT(swims, 100);
}

double textbook(Kind kind, const std::vector<double>& z) {
  double squares = 0;
  double cosines = 0;
  double product = 1;
  double valley = 0;
  for (size_t i = 0; i < z.size(); ++i) {
    squares += z[i] * z[i];
    cosines += std::cos(2 * CV_PI * z[i]);
    product *= std::cos(z[i] / std::sqrt(i + 1));
    if (i > 0) valley += 100 * std::pow(z[i] - z[i - 1] * z[i - 1], 2) + std::pow(1 - z[i - 1], 2);
  }
  const auto n = static_cast<double>(z.size());
  const double values[] = {
      squares, valley, squares + 10 * (n - cosines),
      20 + std::exp(1) - 20 * std::exp(-0.2 * std::sqrt(squares / n)) - std::exp(cosines / n),
      squares / 4000 + 1 - product};
  return values[static_cast<int>(kind)];
}

TEST_P(Definitions, TheTestFunctionsAreTheTextbookOnes) {
  for (int i = 0; i < 20; ++i) {
    const auto kind = static_cast<Kind>(i % 5);
    const int dims = i < 10 ? 2 : 45;
    const auto optimizer = optimizerFor("rand", kind, dims, 7, i % 2 == 0 ? CV_32F : CV_64F);
    std::vector<double> x;
    const double cost = optimizer->minimize(x);
    EXPECT_NEAR(optimizer->getFunction()->calc(x.data()), cost, 1e-5 * cost);
    cv::subtract(x, shiftOf(kind, dims), x);
    EXPECT_NEAR(cost, textbook(kind, x), (i % 2 == 0 ? 1e-4 : 1e-12) * cost) << i;
  }
}

}  // namespace
}  // namespace annex::test
