#include "training/estimates.hpp"

#include <cfloat>

#include "gaussians.hpp"

namespace annex::hmm {
namespace {

cv::Mat meansOf(const Model& model, const Groups& groups, int dims) {
  // Mixtures without frames of their own are spread over this many deviations around the state.
  constexpr double kWidth = 0.8;
  // A rate of 0 would never rise.
  constexpr double kLeastRateShare = 0.01;
  cv::Mat_<double> means(model.components(), dims);
  for (int c = 0; c < model.components(); ++c) {
    const Spread& state = groups.states[c / model.mixtures];
    const double step = kWidth * ((c % model.mixtures + 0.5) / model.mixtures - 0.5);
    for (int d = 0; d < dims; ++d) {
      const bool clustered = !groups.components.empty() && groups.components[c].count(d) > 0;
      const double deviation = std::sqrt((state.variance(d) > 0 ? state : groups.all).variance(d));
      const double mean =
          clustered ? groups.components[c].mean(d)
                    : (state.count(d) > 0 ? state : groups.all).mean(d) + step * deviation;
      const double least =
          model.isGaussian()
              ? -FLT_MAX
              : std::max(kLeastRate, kLeastRateShare * std::min(groups.all.mean(d), 1.0));
      means(c, d) = std::clamp<double>(mean, least, FLT_MAX);
    }
  }
  return means;
}

cv::Mat covariancesOf(const Model& model, const Training& training, const Groups& groups,
                      int dims) {
  const std::vector<double> floors = varianceFloors(model, training, dims);
  const int tiedStates = std::max(model.tiedComponents() / model.mixtures, 1);
  cv::Mat_<double> covariances(model.components(), model.covarianceWidth(dims), 0.0);
  for (int first = 0; first < model.states; first += tiedStates) {
    const int c = first * model.mixtures;
    for (int d = 0; d < dims; ++d) {
      double count = 0;
      double squares = 0;
      for (int state = first; state < first + tiedStates; ++state) {
        count += groups.states[state].count(d);
        squares += groups.states[state].count(d) * groups.states[state].variance(d);
      }
      covariances(c, model.isFull() ? d * (dims + 1) : d) =
          squares > 0 ? squares / count : groups.all.variance(d);
    }
    applyFloor(model, floors, covariances.row(c));
    for (int i = 1; i < tiedStates * model.mixtures; ++i)
      covariances.row(c).copyTo(covariances.row(c + i));
  }
  return covariances;
}

}  // namespace

void Spread::add(const float* x) {
  for (Column& column : columns_) {
    const float value = *x++;
    if (isMissing(value)) continue;
    if (++column.count == 1) column.origin = value;
    const double distance = value - column.origin;
    column.distances += distance;
    column.squares += distance * distance;
  }
}

Groups groupsOf(const Model& model, const cv::Mat& rows, const std::vector<int>& labels,
                const Standardizer& standardize, const Clustering& cluster) {
  Groups groups(model.states, rows.cols);
  std::vector<cv::Mat> ofStates(model.states);
  for (int y = 0; y < rows.rows; ++y) {
    groups.add(labels[y], rows.ptr<float>(y));
    if (model.mixtures > 1) ofStates[labels[y]].push_back(rows.row(y));
  }
  if (model.mixtures == 1) return groups;
  groups.components.assign(model.components(), Spread(rows.cols));
  for (int state = 0; state < model.states; ++state) {
    const std::vector<int> mixtures = cluster(standardize(ofStates[state]));
    for (int y = 0; y < ofStates[state].rows; ++y)
      groups.components[state * model.mixtures + mixtures[y]].add(ofStates[state].ptr<float>(y));
  }
  return groups;
}

void estimateComponents(Model& model, const Training& training, const Groups& groups, int dims) {
  if (model.means.empty()) model.means = meansOf(model, groups, dims);
  if (model.isGaussian() && model.covariances.empty())
    model.covariances = covariancesOf(model, training, groups, dims);
}

void estimateSymbols(Model& model, const Stretches& frames, const std::vector<int>& labels,
                     const cv::Mat& frequencies, double blend) {
  // One frame's worth, for a state that has none.
  model.symbols = cv::repeat(frequencies, model.states, 1).clone();
  for (int y = 0; y < frames.rows.rows; ++y) {
    const int symbol = frames.rows.at<int>(y);
    if (labels[y] >= 0 && symbol >= 0) ++model.symbols.at<double>(labels[y], symbol);
  }
  normalizeRows(model.symbols);
  for (int state = 0; state < model.states; ++state)
    model.symbols.row(state) = (1 - blend) * model.symbols.row(state) + blend * frequencies;
}

void estimateTransitions(Model& model, const Training& training, const Stretches& frames,
                         const std::vector<int>& labels) {
  if (model.hasOwnTransitions || model.topology != HMM::Topology::Ergodic ||
      (training.updates & HMM::UpdateTransitions) == 0)
    return;
  // Two frames' worth of the even transitions, so that none is ruled out.
  cv::Mat_<double> counts(model.states, model.states, 2.0 / model.states);
  int first = 0;
  for (const int length : frames.lengths) {
    for (int y = first + 1; y < first + length; ++y) {
      if (labels[y - 1] >= 0 && labels[y] >= 0) ++counts(labels[y - 1], labels[y]);
    }
    first += length;
  }
  normalizeRows(counts);
  model.transitions = counts;
}

void normalizeRows(cv::Mat& rows) {
  for (int y = 0; y < rows.rows; ++y) rows.row(y) /= cv::sum(rows.row(y))[0];
}

}  // namespace annex::hmm
