#include "training/baum_welch.hpp"

#include <numeric>

#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

namespace annex::hmm {
namespace {

// Between the row and the column of a table of counts, in nats.
double mutualInformation(const cv::Mat_<double>& counts) {
  cv::Mat_<double> rows;
  cv::Mat_<double> columns;
  cv::reduce(counts, rows, 1, cv::REDUCE_SUM);
  cv::reduce(counts, columns, 0, cv::REDUCE_SUM);
  const double total = cv::sum(rows)[0];
  double sum = 0;
  for (int y = 0; y < counts.rows; ++y) {
    for (int x = 0; x < counts.cols; ++x) {
      const double count = counts(y, x);
      if (count > 1e-9) sum += count * std::log(count / rows(y) * total / columns(x));
    }
  }
  return total > 0 ? sum / total : HUGE_VAL;
}

// The nats per frame by which the components, each on its own frames, beat one that has them all.
double gainOfComponents(const Model& model, const cv::Mat& weights) {
  const auto* counts = weights.ptr<double>();
  const double total = cv::sum(weights)[0];
  const auto average = [&](auto value) {
    double sum = 0;
    for (int c = 0; c < model.components(); ++c) sum += counts[c] * value(c);
    return sum / total;
  };
  double gain = 0;
  for (int d = 0; d < model.dims(); ++d) {
    const auto mean = [&](int c) { return model.means.at<double>(c, d); };
    const double centre = average(mean);
    if (!model.isGaussian()) {
      gain += average([&](int c) { return mean(c) * std::log(mean(c) / centre); });
      continue;
    }
    const auto variance = [&](int c) {
      return model.covariances.at<double>(c, model.isFull() ? d * (model.dims() + 1) : d);
    };
    const double pooled =
        average([&](int c) { return variance(c) + std::pow(mean(c) - centre, 2); });
    gain += average([&](int c) { return std::log(pooled / variance(c)) / 2; });
  }
  return gain;
}

// States that emit alike, or that say nothing about the next, are a saddle of the likelihood, and
// training leaves it slowly. So the less they say, the smaller a change must be to count as the
// end.
bool hasConverged(const History& history, double least, const Model& model,
                  const Statistics& counts) {
  constexpr double kLeastShare = 1e-3;
  const size_t last = history.size() - 1;
  if (last == 0) return false;
  const double change = std::abs(history[last] - history[last - 1]);
  if (change >= least) return false;
  if (change < kLeastShare * least) return true;
  if (last > 1 && change > std::abs(history[last - 1] - history[last - 2])) return false;
  const double emissions = model.hasMeans()        ? gainOfComponents(model, counts.weights)
                           : model.symbols.empty() ? 1
                                                   : mutualInformation(counts.symbols);
  return change < least * std::min(emissions, mutualInformation(counts.transitions));
}

}  // namespace

std::vector<History> train(std::vector<Model>& models, const Training& training, Engine& engine,
                           int frames, const ProgressCallback& progress) {
  const cv::TermCriteria criteria = training.criteria;
  const int most = (criteria.type & cv::TermCriteria::COUNT) != 0 ? criteria.maxCount : 10000;
  const double least = (criteria.type & cv::TermCriteria::EPS) != 0 ? criteria.epsilon * frames : 0;
  std::vector<History> histories(models.size());
  std::vector<int> active(models.size());
  std::iota(active.begin(), active.end(), 0);
  for (int done = 1; done <= most && !active.empty(); ++done) {
    std::vector<Model> batch;
    std::vector<Statistics> counts;
    counts.reserve(active.size());
    for (const int i : active) counts.push_back(zeroStatistics(batch.emplace_back(models[i])));
    const Scores scores = engine.run(batch, {Task::Count, counts.data(), {}});
    const auto update = [&](int place) {
      const double* impossible = std::find(scores[place], scores[place] + scores.cols, -HUGE_VAL);
      detail::require(impossible == scores[place] + scores.cols, "HMM: sequence ",
                      impossible - scores[place],
                      " is impossible under the model, so it cannot be trained on");
      const int i = active[place];
      histories[i].push_back(totalOf(scores, place));
      models[i] = maximized(models[i], training, counts[place]);
      if (hasConverged(histories[i], least, models[i], counts[place])) active[place] = -1;
    };
    if (scores.rows > 1) detail::parallelFor(scores.rows, update);
    if (scores.rows == 1) update(0);
    active.erase(std::remove(active.begin(), active.end(), -1), active.end());
    double highest = -HUGE_VAL;
    for (const History& history : histories) highest = std::max(highest, history.back());
    if (progress && !progress({done, most, highest})) break;
  }
  return histories;
}

int64_t freeParametersOf(const Model& model, const Training& training) {
  const auto ifFree = [&](int flag, int64_t count) {
    return (training.updates & flag) != 0 ? count : 0;
  };
  // Zeros among the starts and the transitions stay, and each row adds up to 1.
  const auto ofRows = [](const cv::Mat& rows) {
    return static_cast<int64_t>(rows.total()) - rows.rows;
  };
  const int64_t dims = model.dims();
  const int64_t ofCovariance = !model.isGaussian()                     ? 0
                               : model.isFull()                        ? dims * (dims + 1) / 2
                               : model.emission == Emission::Spherical ? 1
                                                                       : dims;
  return ifFree(HMM::UpdateStart, cv::countNonZero(model.start) - 1) +
         ifFree(HMM::UpdateTransitions, cv::countNonZero(model.transitions) - model.states) +
         ifFree(HMM::UpdateSymbols, ofRows(model.symbols)) +
         ifFree(HMM::UpdateWeights, ofRows(model.weights)) +
         ifFree(HMM::UpdateMeans, model.components() * dims) +
         ifFree(HMM::UpdateCovariances, model.components() / model.tiedComponents() * ofCovariance);
}

}  // namespace annex::hmm
