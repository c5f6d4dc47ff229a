#include "training/initializer.hpp"

#include <random>

#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "centring.hpp"
#include "training/trial.hpp"

namespace annex::hmm {
namespace {

constexpr int kLeastTrialFrames = 2000;

// Where each state's part of a sequence ends, as a share of its length. The parts are equal at
// restart 0.
std::vector<double> segmentEnds(int states, int seed, int restart) {
  std::mt19937_64 random(seedOfRestart(seed, restart));
  std::exponential_distribution<double> length;
  std::vector<double> ends(states);
  double total = 0;
  for (double& end : ends) end = total += restart == 0 ? 1 : length(random);
  for (double& end : ends) end /= total;
  return ends;
}

// The frames on which an iteration takes a core about 15 ms.
int trialFramesFor(const Model& model, int dims) {
  const double operations = model.states * (120.0 + 1.5 * model.states) +
                            2.0 * model.components() * model.covarianceWidth(dims);
  return static_cast<int>(1.5e7 / operations);
}

}  // namespace

Initializer::Initializer(const Model& largest, const Training& training, const Corpus& corpus)
    : training_(shifted(training, corpus.centre(), -1)), corpus_(corpus) {
  constexpr int kSampledValues = 1 << 22;
  const int dims = corpus.block().cols;
  if (largest.emission == Emission::Supplied) return;
  if (largest.hasMeans()) {
    requireRoomFor(largest, dims);
    scattered_ = scatteredRowsOf(corpus, largest.components(), training.seed);
    if (largest.isGaussian()) spreads_ = spreadsOf(scattered_);
  } else {
    countSymbols(largest);
  }
  standardize_ = Standardizer(scattered_);
  // Enough for 32 of the longest windows in each state.
  const int wanted = std::clamp(largest.states << 14, 1 << 16, 1 << 17);
  stretches_ = {corpus,
                std::clamp(kSampledValues / dims, 1 << 14, largest.hasMeans() ? wanted : 1 << 17)};
  if (largest.hasMeans()) standardized_ = standardize_(stretches_.rows);
}

void Initializer::countSymbols(const Model& largest) {
  const int given = largest.symbols.empty() ? training_.symbolCount : largest.symbols.cols;
  corpus_.check({0, corpus_.frames()}, given > 0 ? given : kMaxSymbols);
  // Counts start at 1, so that no symbol is ruled out.
  std::vector<double> counts(std::max(given, 1), 1);
  corpus_.forEachFrame([&](int, int, const void* frame) {
    const int symbol = *static_cast<const int*>(frame);
    if (symbol >= static_cast<int>(counts.size())) counts.resize(symbol + 1, 1);
    if (symbol >= 0) ++counts[symbol];
  });
  requireRoomFor(largest, static_cast<int>(counts.size()));
  frequencies_ = cv::Mat(1, static_cast<int>(counts.size()), CV_64F, counts.data()).clone();
  normalizeRows(frequencies_);
}

Model Initializer::fromSegments(Model model, int restart) const {
  const std::vector<double> ends = segmentEnds(model.states, training_.seed, restart);
  const auto segmentOf = [&](int sequence, int frame) {
    const double place = 1.0 * frame / corpus_.lengthOf(sequence);
    return static_cast<int>(std::upper_bound(ends.begin(), ends.end() - 1, place) - ends.begin());
  };
  if (model.hasMeans()) {
    Groups groups(model.states, scattered_.cols);
    corpus_.forEachFrame([&](int sequence, int frame, const void* x) {
      groups.add(segmentOf(sequence, frame), static_cast<const float*>(x));
    });
    estimateComponents(model, training_, groups, scattered_.cols);
    return model;
  }
  model.symbols = cv::Mat::ones(model.states, frequencies_.cols, CV_64F);
  corpus_.forEachFrame([&](int sequence, int frame, const void* x) {
    if (const int symbol = *static_cast<const int*>(x); symbol >= 0)
      ++model.symbols.at<double>(segmentOf(sequence, frame), symbol);
  });
  normalizeRows(model.symbols);
  return model;
}

// The first is for when there is no time to try them.
std::vector<Initializer::Start> Initializer::startsFor(const Model& model) const {
  std::vector<Start> starts;
  if (model.hasMeans()) starts.push_back({Way::Frames});
  if (model.states == 1) return starts.empty() ? std::vector<Start>{{Way::Random}} : starts;
  const int longest = *std::max_element(stretches_.lengths.begin(), stretches_.lengths.end());
  for (const int width : {8, 64, 512}) {
    if (width <= 2 * longest && stretches_.rows.rows / width >= 2 * model.states)
      starts.push_back({Way::Windows, width});
  }
  if (model.hasMeans()) return starts;
  if (model.states <= frequencies_.cols && longest > 1) starts.push_back({Way::Successors});
  starts.push_back({Way::Random});
  return starts;
}

Model Initializer::from(Model model, Start start, const Clustering& cluster) const {
  if (start.way == Way::Random) {
    std::mt19937_64 random(cluster.seed);
    std::uniform_real_distribution<double> variation(0.25, 1.75);
    model.symbols = cv::repeat(frequencies_, model.states, 1).clone();
    for (double& value : cv::Mat_<double>(model.symbols)) value *= variation(random);
    normalizeRows(model.symbols);
    return model;
  }
  const Stretches& frames = stretches_;
  const std::vector<int> labels =
      start.way == Way::Frames       ? cluster(standardize_(scattered_))
      : start.way == Way::Successors ? labelBySuccessors(frames, frequencies_.cols, cluster)
      : model.hasMeans() ? labelWindowsOfFeatures(frames, standardized_, start.width, cluster)
                         : labelWindowsOfSymbols(frames, frequencies_.cols, start.width, cluster);
  if (start.way != Way::Frames) estimateTransitions(model, training_, frames, labels);
  if (model.hasMeans()) {
    const cv::Mat& rows = start.way == Way::Frames ? scattered_ : frames.rows;
    const Clustering mixtures{model.mixtures, cluster.seed, cluster.isRough};
    estimateComponents(model, training_, groupsOf(model, rows, labels, standardize_, mixtures),
                       rows.cols);
  } else {
    estimateSymbols(model, frames, labels, frequencies_, start.way == Way::Windows ? 0.05 : 0.2);
  }
  return model;
}

Model Initializer::best(const Model& model, Stream& stream) const {
  const std::vector<Start> starts = startsFor(model);
  const int frames = trialFramesFor(model, corpus_.block().cols);
  const Clustering cluster{model.states, training_.seed, false};
  if (starts.size() == 1 || frames < std::min(kLeastTrialFrames, corpus_.frames()))
    return from(model, starts[0], cluster);
  std::vector<Model> candidates(starts.size());
  detail::parallelFor(static_cast<int>(starts.size()),
                      [&](int i) { candidates[i] = from(model, starts[i], cluster); });
  Stream host(Backend::CPU);
  const Stretches trial(Corpus(stretches_.rows, stretches_.lengths, model, host), frames);
  return candidates[winnerOf(candidates, trial, training_,
                             corpus_.frames() > frames ? stream : host)];
}

Model Initializer::operator()(Model model, int restart, Stream& stream) const {
  if (model.spreads.empty()) model.spreads = spreads_;
  if (model.isComplete()) return model;
  Model result = shifted(completed(corpus_.centred(model), restart, stream), corpus_.centre(), 1);
  if (!model.means.empty()) result.means = model.means;
  return result;
}

Model Initializer::completed(const Model& model, int restart, Stream& stream) const {
  if (training_.initialization == HMM::Initialization::Segments)
    return fromSegments(model, restart);
  if (restart == 0) return best(model, stream);
  const std::vector<Start> starts = startsFor(model);
  const auto count = static_cast<int>(starts.size());
  return from(model, starts[(restart - 1) % count],
              {model.states, seedOfRestart(training_.seed, restart), restart > count});
}

Model initialized(Model model, const Training& training, const Corpus& corpus, Stream& stream) {
  detail::require(corpus.frames() > 0, "HMM: observations is empty, so there is nothing to learn");
  if (!model.isComplete()) return Initializer(model, training, corpus)(model, 0, stream);
  if (model.isGaussian() && training.floorIsRelative && model.spreads.empty()) {
    constexpr int kFrames = 4096;
    model.spreads = spreadsOf(Stretches(corpus, kFrames).rows);
  }
  return model;
}

}  // namespace annex::hmm
