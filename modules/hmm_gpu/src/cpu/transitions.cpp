// A step is a plain product of powers scaled by their peak. Where a sum comes out so small that the
// powers flushed to 0 could have mattered, it is done again in logarithms.
#include "cpu/transitions.hpp"

#include "cpu/log_sum.hpp"

namespace annex::hmm::cpu {
namespace {

// Twenty orders of magnitude above what expOrZero() drops.
constexpr double kLeastSum = 1e-110;

}  // namespace

Band::Band(const cv::Mat& matrix) : values(matrix), logs(matrix.size(), -HUGE_VAL) {
  for (int y = 0; y < values.rows; ++y) {
    cv::Range span(0, 0);
    for (int x = 0; x < values.cols; ++x) {
      if (values(y, x) == 0) continue;
      logs(y, x) = std::log(values(y, x));
      span = {span.empty() ? x : span.start, x + 1};
    }
    spans.push_back(span);
  }
}

Transitions::Transitions(const cv::Mat& matrix)
    : outOf_(matrix), into_(matrix.t()), powers_(matrix.rows), sums_(matrix.rows) {}

void Transitions::multiply(const Band& matrix, const Band& transposed, const double* from,
                           double* to) {
  const int states = matrix.values.rows;
  const double peak = *std::max_element(from, from + states);
  double* sums = sums_.data();
  std::fill_n(sums, states, 0);
  for (int i = 0; i < states; ++i) {
    const double power = powers_[i] = expOrZero(from[i] - peak);
    if (power == 0) continue;
    const double* row = matrix.values[i];
    for (int j = matrix.spans[i].start; j < matrix.spans[i].end; ++j) sums[j] += power * row[j];
  }
  for (int j = 0; j < states; ++j) {
    const cv::Range span = transposed.spans[j];
    const auto term = [&](int i) { return from[i] + transposed.logs(j, i); };
    to[j] = sums[j] >= kLeastSum ? peak + std::log(sums[j]) : logSum(span.start, span.end, term);
  }
}

void Transitions::count(const double* from, const double* to, const double* posteriors,
                        cv::Mat& counts) const {
  for (int i = 0; i < counts.rows; ++i) {
    if (posteriors[i] == 0) continue;
    const cv::Range span = outOf_.spans[i];
    auto* row = counts.ptr<double>(i);
    if (sums_[i] >= kLeastSum) {
      const double scale = posteriors[i] / sums_[i];
      const double* values = outOf_.values[i];
      for (int j = span.start; j < span.end; ++j) row[j] += scale * values[j] * powers_[j];
    } else {
      for (int j = span.start; j < span.end; ++j)
        row[j] += posteriors[i] * expOrZero(outOf_.logs(i, j) + from[j] - to[i]);
    }
  }
}

void Transitions::best(const double* from, double* to, uint16_t* predecessors) const {
  for (int j = 0; j < into_.logs.rows; ++j) {
    double peak = -HUGE_VAL;
    int winner = 0;
    for (int i = into_.spans[j].start; i < into_.spans[j].end; ++i) {
      if (from[i] + into_.logs(j, i) <= peak) continue;
      peak = from[i] + into_.logs(j, i);
      winner = i;
    }
    to[j] = peak;
    predecessors[j] = static_cast<uint16_t>(winner);
  }
}

}  // namespace annex::hmm::cpu
