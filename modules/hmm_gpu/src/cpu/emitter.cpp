#include "cpu/emitter.hpp"

#include "cpu/log_sum.hpp"

namespace annex::hmm::cpu {

Emitter::Emitter(const Model& model)
    : model_(model), distances_(model.dims()), terms_(model.mixtures) {
  if (model.isGaussian()) gaussians_ = Whitened(model);
  if (model.emission != Emission::Categorical) return;
  logSymbols_ = model.symbols.t();
  for (double& value : cv::Mat_<double>(logSymbols_)) value = std::log(value);
}

double Emitter::termOf(const float* x, int component) {
  const int dims = model_.dims();
  const auto* mean = model_.means.ptr<double>(component);
  const auto* whitening = gaussians_.whitening.ptr<double>(component);
  double* distances = distances_.data();
  for (int d = 0; d < dims; ++d) distances[d] = x[d] - mean[d];
  double squares = 0;
  if (model_.emission == Emission::Diagonal) {
#pragma omp simd reduction(+ : squares)
    for (int d = 0; d < dims; ++d) {
      const double y = whitening[d] * distances[d];
      squares += y * y;
    }
  } else {
    for (int row = 0; row < dims; ++row, whitening += dims) {
      double y = 0;
#pragma omp simd reduction(+ : y)
      for (int d = 0; d <= row; ++d) y += whitening[d] * distances[d];
      squares += y * y;
    }
  }
  return gaussians_.constants[component] - 0.5 * squares;
}

void Emitter::evaluate(const void* frame, double* densities) {
  const auto* x = static_cast<const float*>(frame);
  if (model_.emission == Emission::Categorical) {
    std::copy_n(logSymbols_.ptr<double>(*static_cast<const int*>(frame)), model_.states, densities);
  } else if (model_.emission == Emission::Supplied) {
    std::copy_n(x, model_.states, densities);
  }
  for (int state = 0; model_.isGaussian() && state < model_.states; ++state) {
    for (int m = 0; m < model_.mixtures; ++m) terms_[m] = termOf(x, state * model_.mixtures + m);
    densities[state] = logSum(0, model_.mixtures, [&](int m) { return terms_[m]; });
  }
}

void Emitter::addMoments(double share, int component, Statistics& statistics) const {
  const int dims = model_.dims();
  const double* distances = distances_.data();
  auto* sums = statistics.sums.ptr<double>(component);
  auto* squares = statistics.squares.ptr<double>(component);
  statistics.weights.ptr<double>()[component] += share;
  for (int d = 0; d < dims; ++d) sums[d] += share * distances[d];
  if (model_.emission == Emission::Diagonal) {
    for (int d = 0; d < dims; ++d) squares[d] += share * (distances[d] * distances[d]);
    return;
  }
  for (int row = 0; row < dims; ++row, squares += dims) {
    for (int d = 0; d < dims; ++d) squares[d] += share * (distances[row] * distances[d]);
  }
}

void Emitter::count(const void* frame, const double* densities, const double* posteriors,
                    Statistics& statistics) {
  // Even the most frames allowed add up to less than the least count that the M-step uses.
  constexpr double kNegligible = 1e-20;
  if (model_.emission == Emission::Supplied) return;
  for (int state = 0; state < model_.states; ++state) {
    if (posteriors[state] < kNegligible) continue;
    if (model_.emission == Emission::Categorical) {
      statistics.symbols.at<double>(state, *static_cast<const int*>(frame)) += posteriors[state];
      continue;
    }
    for (int c = state * model_.mixtures; c < (state + 1) * model_.mixtures; ++c) {
      const double term = termOf(static_cast<const float*>(frame), c);
      addMoments(posteriors[state] * expOrZero(term - densities[state]), c, statistics);
    }
  }
}

}  // namespace annex::hmm::cpu
