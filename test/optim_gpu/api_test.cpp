// What all optimisers promise.
#include "optim_gpu/functors.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/folders.hpp"
#include "support/optimizers.hpp"

namespace annex::test {
namespace {

using Stop = GlobalOptimizer::Stop;

ANNEX_SUITE(Optimizers);
ANNEX_SUITE(OptimizersAtScale);
ANNEX_GPU_SUITE(OptimizersOnGpu);

cv::Ptr<GlobalOptimizer> onHost(const std::string& name, int dims, int evaluations,
                                const std::function<double(const double*)>& body) {
  cv::Ptr<GlobalOptimizer> optimizer = optimizerFor(name, Kind::Sphere, dims, evaluations);
  optimizer->setFunction(cv::makePtr<HostFunction>(dims, body));
  optimizer->setPopulationSize(13);
  return optimizer;
}

cv::Mat solutionOf(GlobalOptimizer& optimizer, Stream& stream = Stream::Null()) {
  cv::Mat x;
  optimizer.minimize(x, stream);
  return x;
}

// The objective is exact, so all routes must make the same search.
void expectRoutesToAgree(const std::string& name, int dims, int population, int runs, int steps) {
  SCOPED_TRACE(name);
  const cv::Mat centre = cv::Mat(1, dims, CV_64F, shiftOf(Kind::Sphere, dims).data()).clone();
  const auto distance = [&](const double* x) {
    return cv::norm(centre, cv::Mat(1, dims, CV_64F, const_cast<double*>(x)), cv::NORM_INF);
  };
  const cv::Ptr<GlobalOptimizer> optimizer = onHost(name, dims, population * steps + 3, distance);
  optimizer->setPopulationSize(population);
  optimizer->setRuns(runs);
  if (const auto scatter = optimizer.dynamicCast<ScatterSearch>()) scatter->setLocalSteps(2);
  const cv::Mat expected = solutionOf(*optimizer);
  Stream stream;
  const GpuMat data(centre, stream);
  optimizer->setFunction(farthestFrom(data));
  EXPECT_LE(cv::norm(solutionOf(*optimizer, stream), expected), 1e-9);
  for (const GlobalOptimizer::Result& result : optimizer->getResults()) {
    EXPECT_EQ(result.cost, distance(result.x.ptr<double>()));
    EXPECT_EQ(result.evaluations, population * steps + 3);
    EXPECT_EQ(result.history.back().cost, result.cost);
  }
  if (runs > 1) {
    EXPECT_NE(optimizer->getResults()[0].cost, optimizer->getResults()[1].cost);
  }
}

TEST_P(Optimizers, AFusedFunctorSearchesLikeAHostFunction) {
  for (const std::string& name : kOptimizers) expectRoutesToAgree(name, 37, 21, 2, 8);
}

TEST_P(OptimizersAtScale, LargePopulationsAndManyRuns) {
  for (const std::string& name : kOptimizers) {
    expectRoutesToAgree(name, 5, 9001, 1, 7);
    expectRoutesToAgree(name, 131, 4, 300, 12);
  }
}

TEST_P(OptimizersOnGpu, ADeviceFunctorWithATeam) {
  const GpuMat centre(cv::Mat(cv::Matx13d(1, 2, 3)));
  const cv::Ptr<GlobalOptimizer> optimizer = optimizerFor("best", Kind::Sphere, 3, 8000);
  optimizer->setFunction(farthestFromOnDevice(centre));
  EXPECT_LE(cv::norm(solutionOf(*optimizer), cv::Matx13d(1, 2, 3)), 1e-3);
  Stream cpu(Backend::CPU);
  EXPECT_TRUE(failsWith("needs the CUDA back end", [&] { solutionOf(*optimizer, cpu); }));
}

TEST_P(Optimizers, BatchesStayWithinBoundsAndBudget) {
  const cv::Vec4d lower(-0.1, 0.1, 7, -1e30);
  const cv::Vec4d upper(0.7, 0.1000001, 7, 1e30);
  for (const std::string& name : kOptimizers) {
    int evaluations = 0;
    const auto callback = [&](const GpuMat& candidates, GpuMat& costs, Stream& stream) {
      cv::Mat_<float> x;
      candidates.download(x, stream);
      for (int i = 0; i < x.rows * 4; ++i)
        ASSERT_TRUE(x(i / 4, i % 4) >= lower[i % 4] && x(i / 4, i % 4) <= upper[i % 4]) << name;
      evaluations += x.rows;
      costs.upload(x.col(0), stream);
    };
    const cv::Ptr<GlobalOptimizer> optimizer = onHost(name, 4, 500, nullptr);
    optimizer->setFunction(BatchFunction::create(4, CV_32F, callback));
    optimizer->setBounds(lower, upper);
    std::vector<float> x{-5, 0, 0, 0};
    EXPECT_NEAR(optimizer->minimize(x), -0.1, 1e-7) << "the guess, moved within the bounds";
    EXPECT_EQ(evaluations, 500);
    EXPECT_EQ(x[2], 7);
    EXPECT_EQ(optimizer->getResults()[0].reason, Stop::Evaluations);
  }
}

TEST_P(Optimizers, NanIsWorstAndNeverTheAnswer) {
  for (const std::string& name : kOptimizers) {
    const cv::Mat x =
        solutionOf(*onHost(name, 2, 700, [](const double* p) { return std::sqrt(p[0]); }));
    EXPECT_TRUE(x.at<double>(0) >= 0 && x.at<double>(0) < 5) << name << x;
    EXPECT_TRUE(failsWith("NaN or +inf at all 90", [&] {
      solutionOf(*onHost(name, 2, 90, [](const double*) { return NAN; }));
    }));
  }
}

TEST_P(OptimizersAtScale, StoppingIgnoresTheSignOffsetAndScale) {
  for (const std::string& name : kOptimizers) {
    const auto resultWith = [&](double scale, double offset) {
      // Whole numbers and powers of two, so that no variant rounds otherwise.
      const auto optimizer = onHost(name, 2, 1, [=](const double* x) {
        return scale * (std::rint(1000 * std::hypot(x[0] - 3, x[1])) + offset);
      });
      optimizer->setTermCriteria({cv::TermCriteria::COUNT + cv::TermCriteria::EPS, 4000, 1e-3});
      if (const auto cma = optimizer.dynamicCast<CmaEs>()) cma->setRestarts(0);
      solutionOf(*optimizer);
      return optimizer->getResults()[0];
    };
    const GlobalOptimizer::Result plain = resultWith(1, 0);
    if (name != "scatter" && name != "foraging") {
      EXPECT_EQ(plain.reason, Stop::Converged) << name;
    }
    EXPECT_TRUE(sameBytes(resultWith(0x1p-40, 0).x, plain.x)) << name;
    EXPECT_EQ(resultWith(0x1p30, -1e6).evaluations, plain.evaluations) << name;
  }
}

TEST_P(Optimizers, HarmonyGoesOnWhileItsBandwidthIsWide) {
  const auto optimizer = onHost("harmony", 1, 1, [](const double* x) { return std::abs(x[0]); });
  optimizer->setTermCriteria({cv::TermCriteria::COUNT + cv::TermCriteria::EPS, 3000, 1e-12});
  optimizer->setPopulationSize(4);
  optimizer.dynamicCast<HarmonySearch>()->setPitchRate(0.01);
  solutionOf(*optimizer);
  EXPECT_EQ(optimizer->getResults()[0].reason, Stop::Evaluations);
}

TEST_P(Optimizers, AFloatAnswerIsWithinTheBounds) {
  const auto optimizer = onHost("rand", 1, 20, [](const double* x) { return -x[0]; });
  optimizer->setBounds(0.0, 0.1);
  std::vector<float> x{1};
  optimizer->minimize(x);
  EXPECT_EQ(x[0], std::nextafter(0.1F, 0.0F));
}

TEST_P(Optimizers, TheSeedDecidesAndProgressDoesNot) {
  for (const std::string& name : kOptimizers) {
    const auto optimizer = optimizerFor(name, Kind::Rastrigin, 3, 1000, CV_32F);
    const cv::Mat first = solutionOf(*optimizer);
    ProgressReport last;
    optimizer->setProgressCallback([&](const ProgressReport& report) {
      last = report;
      return true;
    });
    EXPECT_TRUE(sameBytes(solutionOf(*optimizer), first));
    EXPECT_EQ(last.done, 1000);
    EXPECT_EQ(last.value, optimizer->getResults()[0].cost);
    optimizer->setSeed(1);
    optimizer->setProgressCallback([](const ProgressReport&) { return false; });
    EXPECT_FALSE(sameBytes(solutionOf(*optimizer), first));
    EXPECT_EQ(optimizer->getResults()[0].reason, Stop::Cancelled);
  }
}

TEST_P(Optimizers, AnExceptionOfTheObjectivePassesThrough) {
  int calls = 0;
  const cv::Ptr<cv::MinProblemSolver> solver = onHost("lshade", 1, 300, [&](const double* x) {
    if (++calls == 40) throw std::out_of_range("mine");
    return std::abs(x[0]);
  });
  cv::Mat x = cv::Mat::ones(1, 1, CV_64F);
  EXPECT_THROW(solver->minimize(x), std::out_of_range);
  EXPECT_EQ(x.at<double>(0), 1);
  EXPECT_LT(solver->minimize(x), 0.5);
}

TEST_P(Optimizers, BadSettingsAreNamed) {
  const cv::Ptr<GlobalOptimizer> optimizer = optimizerFor("rand", Kind::Sphere, 3, 10, CV_32F);
  const auto bounding = [&](const std::vector<double>& lower, const std::vector<double>& upper) {
    return [=] {
      optimizer->setBounds(lower, upper);
      solutionOf(*optimizer);
    };
  };
  EXPECT_TRUE(failsWith("variable 1 are 2 and 1", bounding({0, 2, 0}, {1})));
  EXPECT_TRUE(failsWith("variable 0 are 0 and inf", bounding({0}, {HUGE_VAL})));
  EXPECT_TRUE(failsWith("2 lower bounds but 3", bounding({0, 0}, {1, 1, 1})));
  EXPECT_TRUE(failsWith("for 2 variables but the objective has 3", bounding({0, 0}, {1, 1})));
  EXPECT_TRUE(failsWith("of this precision", bounding({0}, {1e300})));
  EXPECT_TRUE(failsWith("call setBounds", bounding({}, {})));
  EXPECT_TRUE(failsWith("populationSize is 3", [&] { optimizer->setPopulationSize(3); }));
  EXPECT_TRUE(failsWith("call setFunction", [] { solutionOf(*ScatterSearch::create()); }));
  optimizer->setFunction(
      BatchFunction::create(1, CV_32F, [](auto&, GpuMat& costs, auto&) { costs.release(); }));
  EXPECT_TRUE(failsWith("the callback left costs as 0x0", bounding({0}, {1})));
}

TEST_P(Optimizers, SettingsSurviveSaving) {
  const TemporaryFolder folder;
  putContent(
      folder / "v1.yml",
      "%YAML:1.0\n---\nannex_HarmonySearch:\n   formatVersion: 1\n   termType: 1\n   maxCount: 7\n"
      "   pitchRate: 0.5\n   lower: [ 0., 1. ]\n   upper: [ 2. ]\n");
  const auto opened = [&](const char* name) {
    cv::Ptr<HarmonySearch> optimizer = HarmonySearch::create();
    optimizer->read(cv::FileStorage(folder / name, cv::FileStorage::READ).getFirstTopLevelNode());
    return optimizer;
  };
  opened("v1.yml")->save(folder / "again.xml");
  const cv::Ptr<HarmonySearch> optimizer = opened("again.xml");
  std::vector<double> lower;
  optimizer->getBounds(lower, cv::noArray());
  EXPECT_EQ(lower, (std::vector{0.0, 1.0}));
  EXPECT_EQ(optimizer->getPitchRate(), 0.5);
  EXPECT_EQ(optimizer->getTermCriteria().maxCount, 7);
}

}  // namespace
}  // namespace annex::test
