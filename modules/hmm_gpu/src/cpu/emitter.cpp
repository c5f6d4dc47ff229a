#include "cpu/emitter.hpp"

#include "cpu/log_sum.hpp"

namespace annex::hmm::cpu {

Emitter::Emitter(const Model& model)
    : model_(model),
      prepared_(std::make_shared<Prepared>(model)),
      components_(prepared_->view()),
      terms_(model.mixtures) {
  if (model.emission != Emission::Categorical) return;
  cv::vconcat(model.symbols.t(), cv::Mat::ones(1, model.states, CV_64F), logSymbols_);
  for (double& value : cv::Mat_<double>(logSymbols_)) value = std::log(value);
}

int Emitter::prepareFor(const float* x) {
  const int missing = countMissing(x, components_.dims);
  if (work_.size() < components_.workFor(missing)) work_.resize(components_.workFor(missing));
  return missing;
}

double Emitter::evaluateState(const float* x, int missing, int state) {
  for (int m = 0; m < model_.mixtures; ++m)
    terms_[m] = termOf(components_, state * model_.mixtures + m, x, missing, work_.data());
  return logSum(0, model_.mixtures, [&](int m) { return terms_[m]; });
}

double Emitter::evaluate(const void* frame, double* densities) {
  if (model_.emission == Emission::Categorical) {
    const int row = symbolRowOf(*static_cast<const int*>(frame), model_.symbols.cols);
    std::copy_n(logSymbols_.ptr<double>(row), model_.states, densities);
    return 0;
  }
  const auto* x = static_cast<const float*>(frame);
  const int missing = prepareFor(x);
  for (int state = 0; state < model_.states; ++state)
    densities[state] = evaluateState(x, missing, state);
  double common = 0;
  for (int d = 0; d < components_.dims; ++d) common += commonTermOf(components_.family, x[d]);
  return common;
}

void Emitter::count(const void* frame, const double* posteriors, Statistics& statistics) {
  if (model_.emission == Emission::Categorical) {
    const int symbol = *static_cast<const int*>(frame);
    for (int state = 0; symbol != HMM::MissingSymbol && state < model_.states; ++state)
      statistics.symbols.at<double>(state, symbol) += posteriors[state];
  }
  if (!model_.hasMeans()) return;
  const auto* x = static_cast<const float*>(frame);
  const int missing = prepareFor(x);
  for (int state = 0; state < model_.states; ++state) {
    if (posteriors[state] < kNegligibleShare) continue;
    const double density = model_.mixtures > 1 ? evaluateState(x, missing, state) : terms_[0] = 0;
    for (int m = 0; m < model_.mixtures; ++m) {
      const int c = state * model_.mixtures + m;
      const double share = posteriors[state] * expOrZero(terms_[m] - density);
      statistics.weights.ptr<double>()[c] += share;
      addMoments(components_, c, x, missing, share, work_.data(), statistics.sums.ptr<double>(c),
                 (model_.isGaussian() ? statistics.squares : statistics.sums).ptr<double>(c));
    }
  }
}

}  // namespace annex::hmm::cpu
