// The optimisers and test problems, for tests and benchmarks.
#pragma once

#include <annex/optim_gpu.hpp>

namespace annex::test {

using Kind = TestFunction::Kind;
using Strategy = DifferentialEvolution::Strategy;

inline const std::vector<std::string> kOptimizers{"lshade", "scatter", "harmony", "foraging",
                                                  "rand",   "best",    "cma"};

inline cv::Ptr<GlobalOptimizer> optimizerNamed(const std::string& name) {
  if (const size_t plus = name.find("+polish"); plus != std::string::npos) {
    cv::Ptr<GlobalOptimizer> optimizer = optimizerNamed(name.substr(0, plus));
    optimizer->setPolishing(true);
    return optimizer;
  }
  if (name == "cma") return CmaEs::create();
  if (name == "scatter") return ScatterSearch::create();
  if (name == "harmony") return HarmonySearch::create();
  if (name == "foraging") return BacterialForaging::create();
  if (name == "lshade") return DifferentialEvolution::create();
  return DifferentialEvolution::create(name == "rand" ? Strategy::Rand1Bin : Strategy::Best1Bin);
}

inline double boundOf(Kind kind) {
  constexpr double kBounds[] = {100, 30, 5.12, 32, 600};
  return kBounds[static_cast<int>(kind)];
}

inline std::vector<double> shiftOf(Kind kind, int dims) {
  std::vector<double> shift(dims);
  for (int i = 0; i < dims; ++i) shift[i] = 0.4 * boundOf(kind) * std::sin(i + 1);
  return shift;
}

inline cv::Ptr<GlobalOptimizer> optimizerFor(const std::string& name, Kind kind, int dims,
                                             int evaluations, int type = CV_64F) {
  cv::Ptr<GlobalOptimizer> optimizer = optimizerNamed(name);
  optimizer->setFunction(TestFunction::create(kind, shiftOf(kind, dims), type));
  optimizer->setBounds(-boundOf(kind), boundOf(kind));
  optimizer->setTermCriteria({cv::TermCriteria::COUNT, evaluations, 0});
  return optimizer;
}

}  // namespace annex::test
