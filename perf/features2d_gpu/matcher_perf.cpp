#include <annex/features2d_gpu.hpp>

#include <opencv2/imgcodecs.hpp>

#include "features2d_gpu/benchmarks.hpp"
#include "support/folders.hpp"
#include "support/timing.hpp"
#include "support/view_collection.hpp"

namespace annex::perf {
namespace {

using benchmark::Counter;
using benchmark::State;
using MatchLists = std::vector<std::vector<cv::DMatch>>;

enum class Values { Sift, SiftAsFloats, RandomBytes, RandomBits, Gaussians, Clusters, OneWildRow };

struct Workload {
  const char* name;
  int queries;
  int trainRows;
  int cols;
  Values values;
  int k;
  bool hasPeer;

  int norm() const { return values == Values::RandomBits ? cv::NORM_HAMMING : cv::NORM_L2; }

  // The queries are set 0, and the train rows set 1.
  cv::Mat descriptors(int set) const {
    const bool isFloat = values == Values::SiftAsFloats || values >= Values::Gaussians;
    cv::Mat rows(set == 0 ? queries : trainRows, cols, isFloat ? CV_32F : CV_8U);
    cv::RNG random(set + 1);
    if (values == Values::Clusters) {
      cv::Mat centres(10, cols, CV_32F);
      cv::RNG(9).fill(centres, cv::RNG::NORMAL, 0, 1);
      random.fill(rows, cv::RNG::NORMAL, 0, 0.03);
      for (int row = 0; row < rows.rows; ++row) rows.row(row) += centres.row(random.uniform(0, 10));
    } else if (values >= Values::Gaussians) {
      random.fill(rows, cv::RNG::NORMAL, 0, 1 / std::sqrt(cols));
      if (values == Values::OneWildRow) rows.row(0) = 1000 * (1 - 2 * set);
    } else if (values == Values::RandomBytes || values == Values::RandomBits) {
      random.fill(rows, cv::RNG::UNIFORM, 0, 256);
    } else {
      const cv::Mat& all = photograph("mosaic-4k.png").byOpenCv.descriptors;
      for (int row = 0; row < rows.rows; ++row)
        all.row(5 * row + set).convertTo(rows.row(row), rows.type());
    }
    return rows;
  }

  void countOperations(State& state) const {
    const double products =
        1.0 * queries * trainRows * cols * (values == Values::RandomBits ? 8 : 1);
    state.counters["operations"] = Counter(2 * products, Counter::kIsIterationInvariantRate);
  }
};

constexpr Workload kWorkloads[] = {
    {"2048", 2048, 2048, 128, Values::Sift, 2, true},
    {"16384", 16384, 16384, 128, Values::Sift, 2, true},
    {"16384-float", 16384, 16384, 128, Values::SiftAsFloats, 2, false},
    {"16384x129", 16384, 16384, 129, Values::RandomBytes, 2, false},
    {"16384x64-float", 16384, 16384, 64, Values::Gaussians, 2, true},
    {"16384x256-float", 16384, 16384, 256, Values::Gaussians, 2, true},
    {"16384x1024-float", 16384, 16384, 1024, Values::Gaussians, 2, false},
    {"16384-hamming", 16384, 16384, 32, Values::RandomBits, 2, true},
    {"16384-k8", 16384, 16384, 128, Values::RandomBytes, 8, false},
    {"16384-k32", 16384, 16384, 128, Values::RandomBytes, 32, false},
    {"1000x1M-k10", 1000, 1000000, 128, Values::RandomBytes, 10, false},
    {"256x1M-k32", 256, 1000000, 128, Values::Gaussians, 32, false},
    {"256x1M-k100", 256, 1000000, 128, Values::Gaussians, 100, false},
    {"256x1M-k1000", 256, 1000000, 128, Values::Gaussians, 1000, false},
    {"8192-k100", 8192, 8192, 128, Values::Gaussians, 100, false},
    {"8192-gaussians", 8192, 8192, 128, Values::Gaussians, 2, false},
    {"8192-clusters", 8192, 8192, 128, Values::Clusters, 2, false},
    {"8192-wild-row", 8192, 8192, 128, Values::OneWildRow, 2, false},
    {"1x200000-all", 1, 200000, 128, Values::RandomBytes, 200000, false}};

void nearest(State& state, Stream& stream, const Workload& work) {
  const cv::Mat query = work.descriptors(0);
  const cv::Mat train = work.descriptors(1);
  const GpuMat deviceQuery(query, stream);
  const GpuMat deviceTrain(train, stream);
  const auto matcher = BFMatcher::create(work.norm());
  GpuMat table;
  measureOnStream(state, stream, [&] {
    matcher->knnMatchAsync(deviceQuery, deviceTrain, table, work.k, cv::noArray(), stream);
  });
  work.countOperations(state);

  const cv::Range checked(std::max(query.rows - 16, 0), query.rows);
  const int places = std::min(work.k, 32);
  MatchLists ours;
  BFMatcher::convert(table.rowRange(checked.start, checked.end), ours, stream);
  cv::Mat distances;
  cv::Mat_<int> theirs;
  cv::batchDistance(query.rowRange(checked), train, distances, -1, theirs, work.norm(), places);
  for (int i = 0; i < checked.size() * places; ++i)
    check(ours[i / places].at(i % places).trainIdx == theirs(i), "the matches are not OpenCV's");
}

// Gaussians of deviation 1 in 128 dimensions.
std::array<GpuMat, 2> gaussianSets(Stream& stream) {
  const Workload work{"", 8192, 8192, 128, Values::Gaussians, 2, false};
  return {GpuMat(work.descriptors(0) * std::sqrt(128), stream),
          GpuMat(work.descriptors(1) * std::sqrt(128), stream)};
}

// All within 14, sorted and on the host: as one table, or as OpenCV's lists.
void withinRadius(State& state, Stream& stream, bool makesLists) {
  const auto sets = gaussianSets(stream);
  cv::Mat table;
  MatchLists lists;
  measureByClock(state, [&] {
    makesLists ? BFMatcher().radiusMatch(sets[0], sets[1], lists, 14)
               : BFMatcher().radiusMatchAsync(sets[0], sets[1], table, 14, cv::noArray(), stream);
  });
  if (!makesLists) BFMatcher::radiusMatchConvert(table, lists);
  size_t count = 0;
  for (const std::vector<cv::DMatch>& list : lists) {
    count += list.size();
    check(std::is_sorted(list.begin(), list.end()) && (list.empty() || list.back().distance <= 14),
          "a list is wrong");
  }
  check(count > 1'400'000, "matches are missing");
  state.counters["matches"] = static_cast<double>(count);
}

void underAMask(State& state, Stream& stream, int percent) {
  const auto sets = gaussianSets(stream);
  cv::Mat draws(8192, 8192, CV_8U);
  cv::RNG(1).fill(draws, cv::RNG::UNIFORM, 0, 100);
  const GpuMat mask(draws < percent, stream);
  GpuMat table;
  measureOnStream(state, stream,
                  [&] { BFMatcher().knnMatchAsync(sets[0], sets[1], table, 2, mask, stream); });
}

void nearestFromHost(State& state, const cv::DescriptorMatcher& matcher, const Workload& work) {
  const cv::Mat query = work.descriptors(0);
  const cv::Mat train = work.descriptors(1);
  MatchLists lists;
  measureByClock(state, [&] {
    lists.clear();
    matcher.knnMatch(query, train, lists, work.k);
  });
  check(static_cast<int>(lists.back().size()) == work.k, "matches are missing");
  work.countOperations(state);
}

// OpenCV gets SIFT's descriptors as floats, for which it is faster than for bytes.
void nearestByOpenCv(State& state, Workload work) {
  if (work.values == Values::Sift) work.values = Values::SiftAsFloats;
  nearestFromHost(state, cv::BFMatcher(work.norm()), work);
}

// Up to 8,192 RootSIFT features of each of the 68 photographs, and all pairs of them.
struct Collection {
  explicit Collection(Stream& stream) {
    const test::ViewCollection& all = test::viewCollection();
    const cv::Ptr<SIFT> sift = SIFT::create(8192, 3, 0.01, 10, 1.6, CV_8U);
    sift->setRootSift(true);
    for (const test::KnownCamera& camera : all.cameras) {
      for (size_t earlier = 0; earlier < features.size(); ++earlier)
        pairs.emplace_back(static_cast<int>(earlier), static_cast<int>(features.size()));
      const cv::Mat image =
          cv::imread(test::dataFolder() / "scenes/images" / camera.name, cv::IMREAD_GRAYSCALE);
      sift->detectAndComputeAsync(image, cv::noArray(), features.emplace_back(), 8192, stream);
    }
  }

  std::vector<GpuFeatures> features;
  std::vector<cv::Vec2i> pairs;
};

void allPairs(State& state, Stream& stream) {
  const Collection all(stream);
  const auto matcher = BFMatcher::create();
  const MatchOptions options{0.8F, true, true};
  GpuMatches found;
  measureOnStream(state, stream, [&] {
    matcher->ratioMatchPairsAsync(all.features, all.pairs, found, options, stream);
  });
  MatchLists lists;
  found.download(lists, stream);
  double matches = 0;
  for (const std::vector<cv::DMatch>& list : lists) matches += static_cast<double>(list.size());
  state.counters["matches"] = matches;

  std::vector<cv::KeyPoint> keypoints;
  cv::Mat query;
  cv::Mat train;
  all.features[all.pairs.back()[0]].download(keypoints, query, stream);
  all.features[all.pairs.back()[1]].download(keypoints, train, stream);
  std::vector<cv::DMatch> alone;
  Stream cpu(Backend::CPU);
  matcher->ratioMatch(query, train, alone, options, cpu);
  check(!alone.empty() && lists.back().size() == alone.size(), "the last pair's matches are wrong");
}

// The first 100 pairs, along the epipolar lines of a sideways step.
void guidedPairs(State& state, Stream& stream) {
  Collection all(stream);
  all.pairs.resize(100);
  const std::vector models(100, cv::Matx33d(0, 0, 0, 0, 0, -1, 0, 1, 0));
  const MatchGuide guide{MatchGuide::Kind::Epipolar, GpuMat(cv::Mat(models), stream), 2};
  const auto matcher = BFMatcher::create();
  GpuMatches found;
  measureOnStream(state, stream, [&] {
    matcher->guidedMatchPairsAsync(all.features, all.pairs, guide, found, {0.8F, true, true},
                                   stream);
  });
}

void smallPairs(State& state, Stream& stream) {
  const GpuMat rows(Workload{"", 500 * 20, 0, 128, Values::Sift, 2, false}.descriptors(0), stream);
  std::vector<GpuMat> sets(20);
  for (int i = 0; i < 20; ++i) sets[i] = rows.rowRange(500 * i, 500 * (i + 1));
  std::vector<cv::Vec2i> pairs(10000);
  for (int i = 0; i < 10000; ++i) pairs[i] = {i % 20, (i + 1) % 20};
  const auto matcher = BFMatcher::create();
  GpuMatches found;
  measureOnStream(state, stream,
                  [&] { matcher->ratioMatchPairsAsync(sets, pairs, found, {0.8F, true}, stream); });
}

// 1,000 queries from the host against 2,000 added arrays of 100 rows.
void addedArrays(State& state, Stream& stream) {
  const Workload work{"", 1000, 200000, 128, Values::RandomBytes, 1, false};
  const cv::Mat query = work.descriptors(0);
  const cv::Mat train = work.descriptors(1);
  const auto matcher = BFMatcher::create();
  for (int row = 0; row < train.rows; row += 100)
    matcher->add(GpuMat(train.rowRange(row, row + 100), stream));
  std::vector<cv::DMatch> matches;
  measureByClock(state, [&] { matcher->match(query, matches); });
  check(matches.size() == 1000, "some query has no match");
}

}  // namespace

void addMatcherBenchmarks() {
  for (const Workload& work : kWorkloads) {
    const std::string name = std::string("bfmatch/") + work.name;
    addOnBackends(name, [=](State& state, Stream& stream) { nearest(state, stream, work); });
    addOnGpu(name + "-host", [=](State& state, Stream& /*stream*/) {
      nearestFromHost(state, *BFMatcher::create(work.norm()), work);
    });
    if (work.hasPeer) add(name + "/opencv", [=](State& state) { nearestByOpenCv(state, work); });
  }
  addOnBackends("bfmatch/8192-radius",
                [](State& state, Stream& stream) { withinRadius(state, stream, false); });
  addOnBackends("bfmatch/8192-radius-lists",
                [](State& state, Stream& stream) { withinRadius(state, stream, true); });
  for (const int percent : {1, 10, 50})
    addOnGpu(cv::format("bfmatch/8192-mask-%d", percent),
             [=](State& state, Stream& stream) { underAMask(state, stream, percent); });
  addOnBackends("bfmatch/pairs-8192-mutual", allPairs);
  addOnBackends("bfmatch/pairs-8192-guided", guidedPairs);
  addOnBackends("bfmatch/pairs-500-mutual", smallPairs);
  addOnBackends("bfmatch/added-2000-host", addedArrays);
}

}  // namespace annex::perf
