// The CPU back end: a sequence at a time per thread, in logarithms and double precision. Each
// frame's densities and vectors are taken relative to their highest, so that an outlier's huge
// logarithm does not take the digits of the frames after it.
#include "engine.hpp"

#include <annex/detail/parallel_for.hpp>

#include "cpu/emitter.hpp"
#include "cpu/log_sum.hpp"
#include "cpu/transitions.hpp"

namespace annex::hmm {
namespace cpu {
namespace {

// Returns what was subtracted.
double subtractPeak(double* logs, int count) {
  const double peak = *std::max_element(logs, logs + count);
  for (int i = 0; peak > -HUGE_VAL && i < count; ++i) logs[i] -= peak;
  return peak;
}

// Impossible logarithms give zeros.
template <typename T>
void toProbabilities(const double* logs, int count, T* out) {
  const double peak = *std::max_element(logs, logs + count);
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += out[i] = static_cast<T>(expOrZero(logs[i] - peak));
  for (int i = 0; i < count; ++i) out[i] = static_cast<T>(out[i] / std::max(sum, 1.0));
}

class Worker {
 public:
  Worker(const Model& model, const Corpus& corpus, const Request& request)
      : model_(model),
        corpus_(corpus),
        request_(request),
        emitter_(model),
        transitions_(model.transitions) {}

  double run(int sequence, Statistics& statistics) {
    first_ = corpus_.offsets()[sequence];
    length_ = corpus_.lengthOf(sequence);
    if (request_.task == Task::Decode) return decode();
    const bool keepsAll = request_.task == Task::Count || request_.task == Task::Posteriors;
    rows_ = keepsAll ? length_ : 2;
    const double* last =
        sweep([&](int, const double* from, double* to) { transitions_.forward(from, to); });
    const double score = peaks_ + logSum(0, model_.states, [&](int i) { return last[i]; });
    if (keepsAll) goBack(statistics);
    return score;
  }

 private:
  const void* frameAt(int t) const { return corpus_.block().region(first_ + t, 0, 1, 1).data; }
  template <typename T>
  T* outputAt(int t) const {
    return reinterpret_cast<T*>(request_.output.region(first_ + t, 0, 1, 1).data);
  }
  size_t placeOf(int t) const { return static_cast<size_t>(t % rows_) * model_.states; }

  // Returns the vector of the last frame, which lacks peaks_.
  template <typename Step>
  const double* sweep(Step step) {
    densities_.resize(static_cast<size_t>(rows_) * model_.states);
    forward_.resize(densities_.size());
    for (int i = 0; i < model_.states; ++i) forward_[i] = std::log(model_.start.at<double>(i));
    peaks_ = 0;
    for (int t = 0; t < length_; ++t) {
      double* here = &forward_[placeOf(t)];
      double* densities = &densities_[placeOf(t)];
      if (t > 0) step(t, &forward_[placeOf(t - 1)], here);
      peaks_ += emitter_.evaluate(frameAt(t), densities);
      peaks_ += subtractPeak(densities, model_.states);
      for (int i = 0; i < model_.states; ++i) here[i] += densities[i];
      peaks_ += subtractPeak(here, model_.states);
      if (request_.task == Task::Filter) toProbabilities(here, model_.states, outputAt<float>(t));
    }
    return &forward_[placeOf(length_ - 1)];
  }

  void goBack(Statistics& statistics) {
    const int states = model_.states;
    std::vector<double> backward(states);
    std::vector<double> later(states);
    std::vector<double> posteriors(states);
    for (int t = length_ - 1; t >= 0; --t) {
      const double* densities = &densities_[placeOf(t)];
      if (t + 1 < length_) transitions_.backward(later.data(), backward.data());
      for (int i = 0; i < states; ++i) posteriors[i] = forward_[placeOf(t) + i] + backward[i];
      toProbabilities(posteriors.data(), states, posteriors.data());
      if (request_.task == Task::Posteriors) {
        std::copy(posteriors.begin(), posteriors.end(), outputAt<float>(t));
      } else {
        emitter_.count(frameAt(t), posteriors.data(), statistics);
        if (t + 1 < length_) {
          transitions_.count(later.data(), backward.data(), posteriors.data(),
                             statistics.transitions);
        }
        for (int i = 0; t == 0 && i < states; ++i) statistics.start.at<double>(i) += posteriors[i];
      }
      for (int i = 0; i < states; ++i) later[i] = backward[i] + densities[i];
      subtractPeak(later.data(), states);
    }
  }

  double decode() {
    const size_t states = model_.states;
    std::vector<uint16_t> predecessors(states * length_);
    rows_ = 2;
    const double* last = sweep([&](int t, const double* from, double* to) {
      transitions_.best(from, to, &predecessors[t * states]);
    });
    const double* best = std::max_element(last, last + states);
    auto state = static_cast<int>(best - last);
    for (int t = length_ - 1; t >= 0; --t) {
      *outputAt<int>(t) = state;
      state = predecessors[t * states + state];
    }
    return peaks_ + *best;
  }

  const Model& model_;
  const Corpus& corpus_;
  const Request& request_;
  Emitter emitter_;
  Transitions transitions_;
  int first_ = 0;
  int length_ = 0;
  double peaks_ = 0;
  int rows_ = 2;  // of the two arrays below
  std::vector<double> densities_;
  std::vector<double> forward_;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const Corpus& corpus) : corpus_(corpus) {}

  Scores run(const std::vector<Model>& models, const Request& request) override {
    for (const Model& model : models) {
      if (model.symbols.cols >= checkedSymbols_) continue;
      corpus_.check({0, corpus_.frames()}, model.symbols.cols);
      checkedSymbols_ = model.symbols.cols;
    }
    Scores scores(static_cast<int>(models.size()), corpus_.sequences());
    const auto runOne = [&](int i) { runModel(models[i], request, i, scores[i]); };
    // A loop inside a parallel one runs on one thread.
    if (scores.rows > scores.cols) {
      detail::parallelFor(scores.rows, runOne);
    } else {
      for (int i = 0; i < scores.rows; ++i) runOne(i);
    }
    return scores;
  }

 private:
  void runModel(const Model& model, const Request& request, int index, double* scores) const {
    const int groups = groupsFor(model);
    const Worker prototype(model, corpus_, request);
    std::vector<Statistics> parts(groups);
    detail::parallelForRanges(groups, [&](int first, int end) {
      Worker worker = prototype;
      for (int group = first; group < end; ++group) {
        if (request.task == Task::Count) parts[group] = zeroStatistics(model);
        for (int sequence = group; sequence < corpus_.sequences(); sequence += groups)
          scores[sequence] = worker.run(sequence, parts[group]);
      }
    });
    for (int group = 0; request.task == Task::Count && group < groups; ++group)
      request.statistics[index] += parts[group];
  }

  // Each group has its own counts. Their number does not depend on the threads, nor so the result.
  int groupsFor(const Model& model) const {
    constexpr size_t kMostCounts = size_t{1} << 26;
    const size_t counts = model.transitions.total() + model.symbols.total() + model.means.total() +
                          model.covariances.total();
    // Clearing and adding the counts must not take longer than the frames do.
    const size_t work = size_t{16} * corpus_.frames() * model.states;
    return std::clamp(static_cast<int>(std::min(kMostCounts, work) / counts), 1,
                      std::min(corpus_.sequences(), 64));
  }

  const Corpus& corpus_;
  int checkedSymbols_ = INT_MAX;  // the lowest count that the frames are known to be allowed under
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Engine> makeCpuEngine(const Corpus& corpus) {
  return std::make_unique<cpu::CpuEngine>(corpus);
}

}  // namespace annex::hmm
