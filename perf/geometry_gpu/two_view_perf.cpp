// Two-view geometry on the 2,260 pairs of the data set `scenes`, and the drop-ins on single pairs.
#include <cstdlib>
#include <fstream>
#include <map>

#include <annex/geometry_gpu.hpp>

#include "support/oxford.hpp"
#include "support/timing.hpp"
#include "support/two_views.hpp"
#include "support/view_collection.hpp"

namespace annex::perf {
namespace {

using test::ViewCollection;
using Models = std::vector<cv::Matx33d>;

const std::map<std::string, TwoViewModel> kModels{{"essential", TwoViewModel::Essential},
                                                  {"fundamental", TwoViewModel::Fundamental},
                                                  {"homography", TwoViewModel::Homography},
                                                  {"auto", TwoViewModel::Auto}};

void reportScore(benchmark::State& state, const std::string& name, const Models& models) {
  const test::CollectionScore score = test::viewCollection().score(models);
  if (name != "homography") state.counters["auc"] = score.auc;
  state.counters["false_pairs"] = score.falsePairs;
}

// With ANNEX_MODELS_FOLDER set, each accepted pair's number and F are saved there for other
// scorers.
void saveModels(const std::string& name, const Models& models) {
  const char* folder = std::getenv("ANNEX_MODELS_FOLDER");
  if (folder == nullptr) return;
  std::ofstream file(std::string(folder) + "/" + name + ".csv");
  for (size_t pair = 0; pair < models.size(); ++pair) {
    if (models[pair] == cv::Matx33d::zeros()) continue;
    file << pair;
    for (const double value : models[pair].val) file << cv::format(",%.17g", value);
    file << '\n';
  }
}

std::vector<GpuMat> uploadPoints(Stream& stream) {
  std::vector<GpuMat> uploaded;
  for (const auto& points : test::viewCollection().points) uploaded.emplace_back(points, stream);
  return uploaded;
}

Models modelsOf(const std::string& name, cv::InputArray geometries, Stream& stream) {
  Models models;
  for (const TwoViewGeometry& found : convertTwoViews(geometries, stream))
    models.push_back(name == "homography" ? found.H : found.F);
  return models;
}

void timeBatch(benchmark::State& state, Stream& stream, const std::string& name, bool sorted) {
  const ViewCollection& all = test::viewCollection();
  const std::vector<GpuMat> points = uploadPoints(stream);
  const GpuMat pairs(all.pairs, stream);
  const GpuMat matches(all.matches, stream);
  const GpuMat cameras(all.cameraMatrices(), stream);
  TwoViewOptions options{kModels.at(name)};
  options.sorted = sorted;
  GpuMat geometries;
  GpuMat mask;
  measureOnStream(state, stream, [&] {
    estimateTwoViewsAsync(points, pairs, matches, cameras, geometries, mask, options, stream);
  });
  const Models models = modelsOf(name, geometries, stream);
  reportScore(state, name, models);
  if (sorted) saveModels(name, models);
}

void timeBatchFromHost(benchmark::State& state, Stream& stream, const std::string& name) {
  const ViewCollection& all = test::viewCollection();
  const cv::Mat cameras = all.cameraMatrices();
  cv::Mat geometries;
  cv::Mat mask;
  measureByClock(state, [&] {
    estimateTwoViewsAsync(uploadPoints(stream), all.pairs, all.matches, cameras, geometries, mask,
                          {kModels.at(name)}, stream);
    stream.waitForCompletion();
  });
  reportScore(state, name, modelsOf(name, geometries, stream));
}

// USAC_ACCURATE with its default iterations, a pair per thread.
cv::Matx33d fitWithOpenCv(const ViewCollection& all, const std::string& name, int pair) {
  std::vector<cv::Point2f> p = all.pointsOf(pair, 0);
  std::vector<cv::Point2f> q = all.pointsOf(pair, 1);
  cv::Mat mask;
  cv::Mat model;
  if (name == "homography")
    model = cv::findHomography(p, q, cv::USAC_ACCURATE, 3, mask, 2000, 0.999);
  if (name == "fundamental")
    model = cv::findFundamentalMat(p, q, cv::USAC_ACCURATE, 1, 0.999, mask);
  if (name == "essential") {
    const cv::Matx33d a = all.cameras[all.pairs(pair, 0)].matrix;
    const cv::Matx33d b = all.cameras[all.pairs(pair, 1)].matrix;
    cv::perspectiveTransform(q, q, a * b.inv());
    model = cv::findEssentialMat(p, q, a, cv::USAC_ACCURATE, 0.999, 1, 1000, mask);
    if (!model.empty()) model = cv::Mat(b.inv().t() * cv::Matx33d(model) * a.inv());
  }
  return !model.empty() && cv::countNonZero(mask) >= 15 ? cv::Matx33d(model) : cv::Matx33d::zeros();
}

void timeOpenCv(benchmark::State& state, const std::string& name) {
  const ViewCollection& all = test::viewCollection();
  Models models(all.pairs.rows);
  measureByClock(state, [&] {
    cv::parallel_for_({0, all.pairs.rows}, [&](const cv::Range& range) {
      for (int pair = range.start; pair < range.end; ++pair)
        models[pair] = fitWithOpenCv(all, name, pair);
    });
  });
  reportScore(state, name, models);
}

// One drop-in, and the call that it replaces, from vectors to a cv::Mat.
template <typename Ours, typename Theirs>
void addOnePair(const std::string& name, const std::function<test::MatchedPoints()>& load,
                Ours ours, Theirs theirs) {
  const auto time = [load](benchmark::State& state, const auto& find) {
    const test::MatchedPoints points = load();
    cv::Mat mask;
    measureByClock(state,
                   [&] { check(!find(points.first, points.second, mask).empty(), "no model"); });
    state.counters["inliers"] = cv::countNonZero(mask);
  };
  addOnBackends(name, [=](benchmark::State& state, Stream&) { time(state, ours); });
  add(name + "/opencv", [=](benchmark::State& state) { time(state, theirs); });
}

void addDropIns() {
  const auto graffiti = [] {
    static const test::MatchedPoints kPoints = test::oxfordMatches("graf", 3).back();
    return kPoints;
  };
  // The castle's first two photographs.
  const auto castlePair = [] {
    const ViewCollection& all = test::viewCollection();
    int pair = 0;
    while (all.cameras[all.pairs(pair, 0)].name != "castle/0000.jpg") ++pair;
    return pair;
  };
  const auto castle = [=] {
    return test::MatchedPoints{test::viewCollection().pointsOf(castlePair(), 0),
                               test::viewCollection().pointsOf(castlePair(), 1)};
  };
  const auto camera = [=] {
    return test::viewCollection().cameras[test::viewCollection().pairs(castlePair(), 0)].matrix;
  };
  addOnePair(
      "twoview/one-homography-host", graffiti,
      [](auto& p, auto& q, cv::Mat& mask) { return annex::findHomography(p, q, mask, cv::RANSAC); },
      [](auto& p, auto& q, cv::Mat& mask) { return cv::findHomography(p, q, mask, cv::RANSAC); });
  addOnePair(
      "twoview/one-affine-host", graffiti,
      [](auto& p, auto& q, cv::Mat& mask) { return annex::estimateAffine2D(p, q, mask); },
      [](auto& p, auto& q, cv::Mat& mask) { return cv::estimateAffine2D(p, q, mask); });
  addOnePair(
      "twoview/one-similarity-host", graffiti,
      [](auto& p, auto& q, cv::Mat& mask) { return annex::estimateAffinePartial2D(p, q, mask); },
      [](auto& p, auto& q, cv::Mat& mask) { return cv::estimateAffinePartial2D(p, q, mask); });
  addOnePair(
      "twoview/one-fundamental-host", castle,
      [](auto& p, auto& q, cv::Mat& mask) { return annex::findFundamentalMat(p, q, mask); },
      [](auto& p, auto& q, cv::Mat& mask) { return cv::findFundamentalMat(p, q, mask); });
  addOnePair(
      "twoview/one-essential-host", castle,
      [=](auto& p, auto& q, cv::Mat& mask) {
        return annex::findEssentialMat(p, q, camera(), cv::RANSAC, 0.999, 1, 1000, mask);
      },
      [=](auto& p, auto& q, cv::Mat& mask) {
        return cv::findEssentialMat(p, q, camera(), cv::RANSAC, 0.999, 1, 1000, mask);
      });
  const auto million = [] {
    static const test::TwoViews kViews = test::makeTwoViews({1000000, 0.5, 0.5, 1}, 1);
    return test::MatchedPoints{kViews.first, kViews.second};
  };
  addOnePair(
      "twoview/one-million-host", million,
      [](auto& p, auto& q, cv::Mat& mask) { return annex::findHomography(p, q, mask, cv::RANSAC); },
      [](auto& p, auto& q, cv::Mat& mask) { return cv::findHomography(p, q, mask, cv::RANSAC); });
}

void addAll() {
  for (const auto& entry : kModels) {
    const std::string name = entry.first;
    addOnBackends("twoview/" + name, [=](benchmark::State& state, Stream& stream) {
      timeBatch(state, stream, name, true);
    });
    addOnGpu("twoview/" + name + "-host", [=](benchmark::State& state, Stream& stream) {
      timeBatchFromHost(state, stream, name);
    });
    if (name != "auto")
      add("twoview/" + name + "/opencv", [=](benchmark::State& state) { timeOpenCv(state, name); });
  }
  addOnBackends("twoview/auto-unsorted", [](benchmark::State& state, Stream& stream) {
    timeBatch(state, stream, "auto", false);
  });
  addDropIns();
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
