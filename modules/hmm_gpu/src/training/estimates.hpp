// Parameters from frames that are labelled with states. Each function fills only what is empty.
#pragma once

#include "training/clustering.hpp"

namespace annex::hmm {

// The mean and variance of each feature's known values. They are summed as distances from the
// first, so that an offset costs no digits.
class Spread {
 public:
  explicit Spread(int dims) : columns_(dims) {}

  void add(const float* x);
  double count(int d) const { return columns_[d].count; }
  double mean(int d) const { return columns_[d].origin + meanDistance(d); }
  double variance(int d) const {
    const double meanSquare = columns_[d].squares / std::max(count(d), 1.0);
    return std::max(meanSquare - meanDistance(d) * meanDistance(d), 0.0);
  }

 private:
  struct Column {
    double count = 0;
    double origin = 0;
    double distances = 0;
    double squares = 0;
  };
  double meanDistance(int d) const { return columns_[d].distances / std::max(count(d), 1.0); }

  std::vector<Column> columns_;
};

// What the frames say about each state, and about each mixture if they were clustered.
struct Groups {
  Groups(int stateCount, int dims) : all(dims), states(stateCount, all) {}

  void add(int state, const float* x) {
    all.add(x);
    states[state].add(x);
  }

  Spread all;
  std::vector<Spread> states;
  std::vector<Spread> components;
};

// `cluster` divides the rows of a state among its mixtures.
Groups groupsOf(const Model& model, const cv::Mat& rows, const std::vector<int>& labels,
                const Standardizer& standardize, const Clustering& cluster);

void estimateComponents(Model& model, const Training& training, const Groups& groups, int dims);

// Each state gets `blend` of its probability from `frequencies`, so that no symbol is ruled out.
void estimateSymbols(Model& model, const Stretches& frames, const std::vector<int>& labels,
                     const cv::Mat& frequencies, double blend);

// Only if training may replace the model's transitions, which are then those of an ergodic model.
void estimateTransitions(Model& model, const Training& training, const Stretches& frames,
                         const std::vector<int>& labels);

void normalizeRows(cv::Mat& rows);

}  // namespace annex::hmm
