// The CPU back end: a sequence at a time per thread, in logarithms and double precision.
#include "engine.hpp"

#include "cpu/emitter.hpp"
#include "cpu/log_sum.hpp"
#include "cpu/transitions.hpp"

namespace annex::hmm {
namespace cpu {
namespace {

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
    const bool keepsAll = request_.task != Task::Score;
    rows_ = keepsAll ? length_ : 2;
    const double* last =
        sweep([&](int, const double* from, double* to) { transitions_.forward(from, to); });
    const double score = logSum(0, model_.states, [&](int i) { return last[i]; });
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

  // Returns the vector of the last frame.
  template <typename Step>
  const double* sweep(Step step) {
    densities_.resize(static_cast<size_t>(rows_) * model_.states);
    forward_.resize(densities_.size());
    for (int i = 0; i < model_.states; ++i) forward_[i] = std::log(model_.start.at<double>(i));
    for (int t = 0; t < length_; ++t) {
      double* here = &forward_[placeOf(t)];
      double* densities = &densities_[placeOf(t)];
      if (t > 0) step(t, &forward_[placeOf(t - 1)], here);
      emitter_.evaluate(frameAt(t), densities);
      for (int i = 0; i < model_.states; ++i) here[i] += densities[i];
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
      const double peak = *std::max_element(posteriors.begin(), posteriors.end());
      double sum = 0;
      for (double& value : posteriors) sum += value = expOrZero(value - peak);
      for (double& value : posteriors) value /= std::max(sum, 1.0);
      if (request_.task == Task::Posteriors) {
        std::copy(posteriors.begin(), posteriors.end(), outputAt<float>(t));
      } else {
        emitter_.count(frameAt(t), densities, posteriors.data(), statistics);
        if (t + 1 < length_) {
          transitions_.count(later.data(), backward.data(), posteriors.data(),
                             statistics.transitions);
        }
        for (int i = 0; t == 0 && i < states; ++i) statistics.start.at<double>(i) += posteriors[i];
      }
      for (int i = 0; i < states; ++i) later[i] = backward[i] + densities[i];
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
    return *best;
  }

  const Model& model_;
  const Corpus& corpus_;
  const Request& request_;
  Emitter emitter_;
  Transitions transitions_;
  int first_ = 0;
  int length_ = 0;
  int rows_ = 2;  // of the two arrays below
  std::vector<double> densities_;
  std::vector<double> forward_;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const Corpus& corpus) : corpus_(corpus) {}

  std::vector<double> run(const Model& model, const Request& request) override {
    if (!checked_) corpus_.check({0, corpus_.frames()}, model.symbols.cols);
    checked_ = true;
    const int groups = groupsFor(model);
    const Worker prototype(model, corpus_, request);
    std::vector<Statistics> parts(groups);
    std::vector<double> scores(corpus_.sequences());
    cv::parallel_for_({0, groups}, [&](const cv::Range& range) {
      Worker worker = prototype;
      for (int group = range.start; group < range.end; ++group) {
        if (request.task == Task::Count) parts[group] = zeroStatistics(model);
        for (int sequence = group; sequence < corpus_.sequences(); sequence += groups)
          scores[sequence] = worker.run(sequence, parts[group]);
      }
    });
    for (int group = 0; request.task == Task::Count && group < groups; ++group)
      *request.statistics += parts[group];
    return scores;
  }

 private:
  // Each group has its own counts. Their number does not depend on the threads, nor so the result.
  int groupsFor(const Model& model) const {
    constexpr size_t kMostCounts = size_t{1} << 26;
    const size_t counts =
        model.transitions.total() + model.symbols.total() + 2 * model.covariances.total();
    return std::clamp(static_cast<int>(kMostCounts / counts), 1, std::min(corpus_.sequences(), 64));
  }

  const Corpus& corpus_;
  bool checked_ = false;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Engine> makeCpuEngine(const Corpus& corpus) {
  return std::make_unique<cpu::CpuEngine>(corpus);
}

}  // namespace annex::hmm
