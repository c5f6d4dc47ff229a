#include "cuda/emissions/float_model.hpp"

#include <cfloat>

namespace annex::hmm::cuda {
namespace {

constexpr int kTile = FloatGaussians::kTile;

// The squares of distances that are scaled by this are in bits.
double scaleToBits() { return std::sqrt(kLog2E / 2); }

// Squared distances then stay well within a float's range.
bool isInRange(double inverseDeviation) {
  return inverseDeviation > 1e-10 && inverseDeviation < 1e10;
}

bool writeDiagonal(const Components& all, int c, FloatModel& out) {
  for (int d = 0; d < all.dims; ++d) {
    const size_t place = detail::offsetOf(c, all.dims) + d;
    const double factor = all.factors[place];
    if (!isInRange(factor)) return false;
    const auto scale = static_cast<float>(scaleToBits() * factor);
    out.axes[out.shape.axisOf(c, d)] = {
        out.means[place].x, scale, -out.means[place].y * scale,
        static_cast<float>(kLog2E * (std::log(factor) - kLogRootTwoPi))};
  }
  return true;
}

bool writeFull(const Components& all, int c, const double* covariance, FloatModel& out) {
  // Strongly correlated features multiply the rounding errors of the moments by this much, which
  // keeps the relative error of any variance below 1e-3.
  constexpr double kLargestInflation = 1000;
  const int dims = all.dims;
  const double* whitening = all.factors + detail::offsetOf(c, dims * dims);
  auto* columns =
      reinterpret_cast<float*>(&out.axes[detail::offsetOf(c, 2 * out.shape.whiteningColumns())]);
  for (int row = 0; row < dims; ++row) {
    if (row > 0 && row % kTile == 0) columns += kTile * row;
    double inflation = 0;
    for (int d = 0; d <= row; ++d) {
      const double factor = whitening[row * dims + d];
      inflation += factor * factor * covariance[d * (dims + 1)];
      columns[kTile * d + row % kTile] = static_cast<float>(scaleToBits() * factor);
    }
    if (!isInRange(whitening[row * (dims + 1)]) || !(inflation <= kLargestInflation)) return false;
  }
  return true;
}

}  // namespace

std::optional<FloatModel> FloatModel::of(const Model& model, const Prepared& prepared, double level,
                                         bool hasGaps) {
  if (!model.isGaussian() || model.dims() > FloatGaussians::kMaxDims ||
      cv::norm(model.means, cv::NORM_INF) > FLT_MAX)
    return std::nullopt;
  using Form = FloatGaussians::Form;
  const Form form = model.isFull() ? Form::Full : hasGaps ? Form::DiagonalWithGaps : Form::Diagonal;
  FloatModel out{
      {model.states, model.mixtures, model.dims(), form, nullptr, nullptr, nullptr}, {}, {}, {}};
  const Components all = prepared.view();
  for (size_t i = 0; i < model.means.total(); ++i) {
    const auto high = static_cast<float>(all.means[i]);
    out.means.push_back({high, static_cast<float>(all.means[i] - high)});
  }
  out.axes.resize(model.isFull()
                      ? detail::offsetOf(model.components(), 2 * out.shape.whiteningColumns())
                      : detail::offsetOf(detail::roundUp(model.components(), kTile), all.dims));
  for (int c = 0; c < model.components(); ++c) {
    out.constants.push_back(static_cast<float>(kLog2E * all.constants[c] - level));
    if (!(model.isFull() ? writeFull(all, c, model.covariances.ptr<double>(c), out)
                         : writeDiagonal(all, c, out)))
      return std::nullopt;
  }
  return out;
}

}  // namespace annex::hmm::cuda
