#include <random>

#include "gaussians.hpp"
#include "model.hpp"

namespace annex::hmm {
namespace {

std::vector<std::discrete_distribution<int>> choicesOf(const cv::Mat& probabilities) {
  std::vector<std::discrete_distribution<int>> choices;
  for (int y = 0; y < probabilities.rows; ++y) {
    const auto* row = probabilities.ptr<double>(y);
    choices.emplace_back(row, row + probabilities.cols);
  }
  return choices;
}

cv::Mat drawFeatures(const Model& model, const cv::Mat& components, std::mt19937_64& random) {
  const int dims = model.dims();
  const bool full = model.isFull();
  std::vector<cv::Mat> factors(model.components());
  for (int c = 0; c < model.components(); ++c) {
    if (full) factors[c] = choleskyFactor(model.covariances.row(c).reshape(1, dims));
    if (!full) cv::sqrt(model.covariances.row(c), factors[c]);
  }
  cv::Mat features(components.rows, dims, CV_64F);
  std::normal_distribution<double> normal;
  std::vector<double> noise(dims);
  for (int frame = 0; frame < features.rows; ++frame) {
    const int c = components.at<int>(frame);
    for (int d = 0; d < dims; ++d) {
      noise[d] = normal(random);
      const auto* factor = factors[c].ptr<double>(full ? d : 0);
      double value = model.means.at<double>(c, d);
      for (int k = full ? 0 : d; k <= d; ++k) value += factor[k] * noise[k];
      features.at<double>(frame, d) = value;
    }
  }
  return features;
}

cv::Mat drawCounts(const Model& model, const cv::Mat& components, std::mt19937_64& random) {
  // Above it, a float does not resolve the spread of the counts.
  constexpr double kLargestRandomRate = 1e17;
  cv::Mat_<float> counts(components.rows, model.dims());
  for (int frame = 0; frame < counts.rows; ++frame) {
    for (int d = 0; d < counts.cols; ++d) {
      const double rate = model.means.at<double>(components.at<int>(frame), d);
      counts(frame, d) = rate > kLargestRandomRate
                             ? static_cast<float>(rate)
                             : static_cast<float>(std::poisson_distribution<int64_t>(rate)(random));
    }
  }
  return counts;
}

}  // namespace

void drawSequences(const Model& model, const std::vector<int>& offsets, int seed,
                   cv::Mat& observations, cv::Mat& states) {
  std::mt19937_64 random(seed);
  auto start = choicesOf(model.start);
  auto transitions = choicesOf(model.transitions);
  auto emissions = choicesOf(model.hasMeans() ? model.weights : model.symbols);
  states.create(offsets.back(), 1, CV_32S);
  cv::Mat emitted(states.size(), CV_32S);
  for (size_t sequence = 0; sequence + 1 < offsets.size(); ++sequence) {
    int state = 0;
    for (int frame = offsets[sequence]; frame < offsets[sequence + 1]; ++frame) {
      state = (frame == offsets[sequence] ? start[0] : transitions[state])(random);
      states.at<int>(frame) = state;
      emitted.at<int>(frame) =
          emissions[state](random) + (model.hasMeans() ? state * model.mixtures : 0);
    }
  }
  observations = model.isGaussian() ? drawFeatures(model, emitted, random)
                 : model.hasMeans() ? drawCounts(model, emitted, random)
                                    : emitted;
}

}  // namespace annex::hmm
