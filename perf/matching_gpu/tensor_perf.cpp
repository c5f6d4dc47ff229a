#include <map>

#include <annex/detail/tensor_probe.hpp>

#include "support/agreement.hpp"
#include "support/oxford.hpp"
#include "support/point_sets.hpp"
#include "support/scene.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using benchmark::State;
using Technique = TensorMatcher::Technique;
using Matches = std::vector<cv::DMatch>;

test::PointPair house() { return test::housePair(0, 50, 30); }
test::PointPair points200() { return test::makePointPair(200, 0, 0, 0.01, 1); }

cv::Ptr<TensorMatcher> matcherWith(Technique technique) {
  auto matcher = TensorMatcher::create();
  matcher->setTechnique(technique);
  return matcher;
}

void wholeMatch(State& state, const TensorMatcher& matcher, const test::PointPair& pair) {
  Stream stream;
  Matches matches;
  measureByClock(state, [&] {
    matcher.matchPoints(pair.query, pair.train, matches, cv::noArray(), cv::noArray(), stream);
  });
  check(pair.accuracyOf(matches) >= 0.9, "the matches are wrong");
  state.counters["accuracy"] = pair.accuracyOf(matches);
  state.counters["peak_bytes"] = static_cast<double>(stream.memoryUsage().peak);
}

void oneContraction(State& state, Stream& stream, Technique technique, bool scatter,
                    const test::PointPair& pair) {
  cv::Mat_<float> x(static_cast<int>(pair.query.size()), static_cast<int>(pair.train.size()));
  cv::RNG(1).fill(x, cv::RNG::UNIFORM, 0, 1);
  const detail::TensorProbe probe =
      detail::probeTensor(*matcherWith(technique), pair.query, pair.train, x, scatter, stream);
  check(cv::checkRange(probe.product) && cv::sum(probe.product)[0] > 0, "the product is wrong");
  measureOnStream(state, stream, probe.contractAgain);
  state.counters["tensor_bytes"] = static_cast<double>(probe.bytes);
  state.counters["imbalance"] = probe.imbalance;
}

// The whole protocol; the time is that of all 560 pairs.
void houseProtocol(State& state, const TensorMatcher& matcher, int points) {
  const auto match = [&](const test::PointPair& pair) {
    Matches matches;
    matcher.matchPoints(pair.query, pair.train, matches);
    return matches;
  };
  double accuracy = 0;
  const auto all = [&] { accuracy = test::houseAccuracy(points, match); };
  while (state.KeepRunning()) state.SetIterationTime(timeByClock(all));
  state.counters["accuracy"] = accuracy;
}

void image4000(State& state, Stream& stream) {
  constexpr int kKeypoints = 4000;
  const cv::Mat image = test::makeTiling(test::oxfordView("boat", 1)({300, 250, 200, 200}), 4);
  const cv::Matx33d truth = test::secondView(image.size());
  const auto sift = SIFT::create();
  GpuFeatures onDevice[2];
  test::Features onHost[2];
  for (int side = 0; side < 2; ++side) {
    sift->detectAndComputeAsync(side == 0 ? image : test::warped(image, truth), cv::noArray(),
                                onDevice[side], kKeypoints, stream);
    onDevice[side].download(onHost[side].keypoints, cv::noArray(), stream);
    check(onHost[side].keypoints.size() == kKeypoints, "too few keypoints");
  }
  const auto matcher = TensorMatcher::create();
  Matches matches;
  measureByClock(state, [&] { matcher->match(onDevice[0], onDevice[1], matches, stream); });
  const int correct = test::countCorrect(onHost[0], onHost[1], matches, truth);
  check(correct > kKeypoints / 4 && correct >= 0.95 * static_cast<double>(matches.size()),
        "the matches are wrong");
  state.counters["correct"] = correct;
  state.counters["matches"] = static_cast<double>(matches.size());
  BFMatcher::create()->ratioMatch(onDevice[0].descriptors, onDevice[1].descriptors, matches);
  state.counters["correct_by_ratio"] = test::countCorrect(onHost[0], onHost[1], matches, truth);
}

void addForSet(const std::string& set, test::PointPair (*makePair)(),
               const std::map<std::string, Technique>& techniques) {
  const auto wholeWith = [=](Technique technique) {
    return [=](State& state, Stream& /*stream*/) {
      wholeMatch(state, *matcherWith(technique), makePair());
    };
  };
  const auto contractionWith = [=](Technique technique, bool scatter) {
    return [=](State& state, Stream& stream) {
      oneContraction(state, stream, technique, scatter, makePair());
    };
  };
  const std::string whole = "tensor/" + set;
  const std::string contraction = "tensor/contract-" + set;
  addOnBackends(whole, wholeWith(TensorMatcher::create()->getTechnique()));
  addOnBackends(contraction + "-scatter", contractionWith(Technique::Exact, true));
  for (const auto& [suffix, technique] : techniques) {
    addOnBackends(whole + suffix, wholeWith(technique));
    addOnBackends(contraction + suffix, contractionWith(technique, false));
  }

  const auto onOneThread = [](const auto& body) {
    return [=](State& state) {
      setDefaultBackend(Backend::CPU);
      cv::setNumThreads(1);
      body(state, Stream::Null());
      cv::setNumThreads(-1);
    };
  };
  add(whole + "/one-thread", onOneThread(wholeWith(Technique::EqualClusters)));
  add(contraction + "/one-thread", onOneThread(contractionWith(Technique::EqualClusters, false)));
}

void addBenchmarks() {
  const std::map<std::string, Technique> techniques{
      {"-exact", Technique::Exact},
      {"-replicated", Technique::Replicated},
      {"-reference-binned", Technique::ReferenceBinned},
      {"-both-binned", Technique::BothBinned},
      {"-equal-clusters", Technique::EqualClusters},
      {"-capped", Technique::Capped}};
  addForSet("house", house, techniques);
  addForSet("points200", points200, techniques);
  addOnBackends("tensor/image4000", image4000);

  const auto addProtocol = [](const std::string& suffix, Technique technique, int points) {
    addOnBackends("tensor/protocol-" + std::to_string(points) + suffix,
                  [=](State& state, Stream& /*stream*/) {
                    houseProtocol(state, *matcherWith(technique), points);
                  });
  };
  for (const auto& [suffix, technique] : techniques) addProtocol(suffix, technique, 20);
  for (const int points : {10, 20, 30}) addProtocol("", Technique::EqualClusters, points);
  addOnBackends("tensor/protocol-10-thorough", [](State& state, Stream& /*stream*/) {
    const auto matcher = TensorMatcher::create();
    matcher->setSolver(TensorMatcher::Solver::Thorough);
    houseProtocol(state, *matcher, 10);
  });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addBenchmarks();
  return annex::perf::runBenchmarks(argc, argv);
}
