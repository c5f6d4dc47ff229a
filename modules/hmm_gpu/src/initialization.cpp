// The first emission parameters, on the host.
#include <random>
#include <utility>

#include <annex/detail/error.hpp>

#include "corpus.hpp"
#include "gaussians.hpp"

namespace annex::hmm {
namespace {

int segmentOf(const Model& model, const Corpus& corpus, int sequence, int frame) {
  return static_cast<int>(int64_t{model.states} * frame / corpus.lengthOf(sequence));
}

cv::Mat firstSymbols(const Model& model, const Training& training, const Corpus& corpus) {
  int count = training.symbolCount;
  corpus.check({0, corpus.frames()}, count > 0 ? count : kMaxSymbols);
  if (count == 0) {
    corpus.forEachFrame([&](int, int, const void* symbol) {
      count = std::max(count, *static_cast<const int*>(symbol) + 1);
    });
  }
  requireRoomFor(model, count);
  const bool segments = training.initialization == HMM::Initialization::Segments;
  // Counts start at 1, so that no symbol is ruled out.
  cv::Mat_<double> counts(segments ? model.states : 1, count, 1);
  corpus.forEachFrame([&](int sequence, int frame, const void* symbol) {
    ++counts(segments ? segmentOf(model, corpus, sequence, frame) : 0,
             *static_cast<const int*>(symbol));
  });
  if (!segments) {
    std::mt19937_64 random(training.seed);
    std::uniform_real_distribution<double> variation(0.25, 1.75);
    counts = cv::repeat(counts, model.states, 1);
    for (double& value : counts) value *= variation(random);
  }
  for (int state = 0; state < model.states; ++state)
    counts.row(state) /= cv::sum(counts.row(state))[0];
  return counts;
}

// Welford's running mean and variance.
struct Spread {
  explicit Spread(int dims) : mean(1, dims, 0.0), squares(1, dims, 0.0) {}

  void add(const float* x) {
    const double share = 1 / ++count;
    for (int d = 0; d < mean.cols; ++d) {
      const double distance = x[d] - mean(0, d);
      mean(0, d) += share * distance;
      squares(0, d) += distance * (x[d] - mean(0, d));
    }
  }
  double variance(int d) const { return squares(0, d) / count; }

  double count = 0;
  cv::Mat_<double> mean;
  cv::Mat_<double> squares;
};

// An even sample of the frames, large enough for clustering.
cv::Mat sampleOf(const Model& model, const Training& training, const Corpus& corpus) {
  const int64_t wanted = std::max<int64_t>(20000, int64_t{32} * model.components());
  std::mt19937_64 random(training.seed);
  cv::Mat sample(static_cast<int>(std::min<int64_t>(wanted, corpus.frames())), corpus.block().cols,
                 CV_32F);
  int taken = 0;
  int left = corpus.frames();
  corpus.forEachFrame([&](int, int, const void* x) {
    if (static_cast<int>(random() % left--) < sample.rows - taken)
      std::memcpy(sample.ptr(taken++), x, sample.cols * sizeof(float));
  });
  return sample;
}

// The rows of each cluster. With fewer rows than clusters, the last are empty.
std::vector<cv::Mat> clustersOf(const cv::Mat& rows, int count, int seed) {
  constexpr int kIterations = 10;
  std::vector<cv::Mat> clusters(count);
  if (rows.empty()) return clusters;
  std::vector<int> labels(rows.rows);
  if (count > 1 && rows.rows > 1) {
    // cv::kmeans adds in float, so it gets small numbers around 0.
    cv::Mat centred;
    rows.convertTo(centred, CV_64F);
    centred -= cv::repeat(centred.row(0), rows.rows, 1);
    centred.convertTo(centred, CV_32F, 1 / std::max(cv::norm(centred, cv::NORM_INF), 1e-300));
    const cv::RNG callers = std::exchange(cv::theRNG(), cv::RNG(std::mt19937_64(seed)()));
    cv::kmeans(centred, std::min(count, rows.rows), labels,
               {cv::TermCriteria::COUNT, kIterations, 0}, 2, cv::KMEANS_PP_CENTERS);
    cv::theRNG() = callers;
  }
  for (int y = 0; y < rows.rows; ++y) clusters[labels[y]].push_back(rows.row(y));
  return clusters;
}

Spread spreadOf(const cv::Mat& rows, int dims) {
  Spread spread(dims);
  for (int y = 0; y < rows.rows; ++y) spread.add(rows.ptr<float>(y));
  return spread;
}

// What the frames say about each state, and about each mixture if they were clustered.
struct Groups {
  Spread all;
  std::vector<Spread> states;
  std::vector<Spread> components;
};

Groups groupsOf(const Model& model, const Training& training, const Corpus& corpus) {
  const int dims = corpus.block().cols;
  Groups groups{Spread(dims), {}, {}};
  if (training.initialization == HMM::Initialization::Segments) {
    for (int state = 0; state < model.states; ++state) groups.states.emplace_back(dims);
    corpus.forEachFrame([&](int sequence, int frame, const void* x) {
      groups.all.add(static_cast<const float*>(x));
      groups.states[segmentOf(model, corpus, sequence, frame)].add(static_cast<const float*>(x));
    });
    return groups;
  }
  const cv::Mat sample = sampleOf(model, training, corpus);
  groups.all = spreadOf(sample, dims);
  for (const cv::Mat& rows : clustersOf(sample, model.states, training.seed)) {
    groups.states.push_back(spreadOf(rows, dims));
    for (const cv::Mat& part : clustersOf(rows, model.mixtures, training.seed))
      groups.components.push_back(spreadOf(part, dims));
  }
  return groups;
}

void addGaussians(Model& model, const Training& training, const Corpus& corpus) {
  // Mixtures without frames of their own are spread over this many deviations around the state.
  constexpr double kWidth = 0.8;
  const int dims = corpus.block().cols;
  requireRoomFor(model, dims);
  corpus.check({0, corpus.frames()}, 0);
  corpus.requireResolved(std::sqrt(training.varianceFloor));
  const Groups groups = groupsOf(model, training, corpus);
  cv::Mat_<double> means(model.components(), dims);
  cv::Mat_<double> covariances(model.components(), model.covarianceWidth(dims), 0.0);
  for (int c = 0; c < model.components(); ++c) {
    const Spread& state = groups.states[c / model.mixtures];
    const bool clustered = !groups.components.empty() && groups.components[c].count > 0;
    const Spread& centre = clustered ? groups.components[c] : state.count > 0 ? state : groups.all;
    const double step =
        clustered ? 0 : kWidth * ((c % model.mixtures + 0.5) / model.mixtures - 0.5);
    for (int d = 0; d < dims; ++d) {
      const double variance = (state.squares(0, d) > 0 ? state : groups.all).variance(d);
      means(c, d) =
          std::clamp<double>(centre.mean(0, d) + step * std::sqrt(variance), -FLT_MAX, FLT_MAX);
      covariances(c, model.emission == Emission::Full ? d * (dims + 1) : d) = variance;
    }
    applyFloor(model, training.varianceFloor, covariances.row(c));
  }
  if (model.means.empty()) model.means = means;
  if (model.covariances.empty()) model.covariances = covariances;
}

}  // namespace

Model initialized(Model model, const Training& training, const Corpus& corpus) {
  detail::require(corpus.frames() > 0, "HMM: observations is empty, so there is nothing to learn");
  if (model.isComplete()) return model;
  if (model.isGaussian()) {
    addGaussians(model, training, corpus);
  } else {
    model.symbols = firstSymbols(model, training, corpus);
  }
  return model;
}

}  // namespace annex::hmm
