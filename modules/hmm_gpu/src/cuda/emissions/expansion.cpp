#include "cuda/emissions/expansion.hpp"

#include <atomic>

#include "quantile.hpp"

namespace annex::hmm::cuda {
namespace {

float narrow(double value) { return static_cast<float>(value); }

std::vector<double> centresOf(const Model& model) {
  std::vector<double> centres(model.dims());
  if (model.isGaussian())
    cv::reduce(model.means, cv::Mat(1, model.dims(), CV_64F, centres.data()), 0, cv::REDUCE_AVG);
  return centres;
}

// Sums of z and z^2 over some frames, where z = x - mean - shift.
struct Moments {
  double count;
  double sum;
  double squares;
  double shift;

  double sumAboutMean() const { return sum + count * shift; }
  double squaresAboutMean() const { return squares + shift * (sum + sumAboutMean()); }
};

// Writes one component's factors, to base 2.
class SlotWriter {
 public:
  SlotWriter(DoubleExpansion& out, int slot) : shape_(out.shape), half_(32 * shape_.tilesAtOnce()) {
    const int run = 8 * shape_.tilesAtOnce();
    first_ =
        &out.factors[detail::offsetOf(slot / run * 2 * half_, shape_.steps()) + slot % run * 4];
  }

  void setColumn(int column, double linear, double quadratic) const {
    set(column / 4, 0, column % 4, linear);
    set(column / 4, 1, column % 4, quadratic);
  }

  // Of z_low z_high, or of z_low alone if `high` is the number of dimensions.
  void setProduct(int low, int high, double factor) const {
    set(shape_.firstStepOf(low / 8) + high - low / 8 * 8, low % 8 / 4, low % 4, factor);
  }

 private:
  void set(int step, int half, int q, double factor) const {
    first_[detail::offsetOf(2 * step + half, half_) + q] = kLog2E * factor;
  }

  const DoublePolynomials& shape_;
  int half_;  // the doubles in half a step
  double* first_;
};

// What the polynomial adds to the constant, and the size of the terms that cancel in it.
struct Remainder {
  double constant = 0;
  double magnitude = 0;
};

Remainder expandIndependent(const Components& all, int c, const DoubleExpansion& out,
                            const SlotWriter& writer) {
  Remainder rest;
  for (int d = 0; d < all.dims; ++d) {
    const double mean = all.means[detail::offsetOf(c, all.dims) + d] - out.centres[d];
    const double factor = all.factors[detail::offsetOf(c, all.dims) + d];
    const bool isCount = all.family == Family::Poisson;
    const double precision = isCount ? 0 : factor * factor;
    const double atCentre = isCount ? -mean : -0.5 * precision * mean * mean;
    writer.setColumn(d, isCount ? factor : precision * mean, -0.5 * precision);
    if (out.shape.hasMasks)
      writer.setColumn(out.shape.paddedDims() + d,
                       -atCentre - (isCount ? 0 : std::log(factor) - kLogRootTwoPi), 0);
    rest.constant += atCentre;
    rest.magnitude += precision * mean * mean;
  }
  return rest;
}

Remainder expandFull(const Components& all, int c, const double* covariance,
                     const DoubleExpansion& out, const SlotWriter& writer) {
  const int dims = all.dims;
  const double* whitening = all.factors + detail::offsetOf(c, dims * dims);
  std::vector<double> mean(dims);
  std::vector<double> reach(dims);
  for (int d = 0; d < dims; ++d) {
    mean[d] = all.means[detail::offsetOf(c, dims) + d] - out.centres[d];
    reach[d] = std::abs(mean[d]) + std::sqrt(covariance[d * (dims + 1)]);
  }
  Remainder rest;
  std::vector<double> linear(dims);
  std::vector<double> precision(dims);
  for (int high = 0; high < dims; ++high) {
    std::fill(precision.begin(), precision.end(), 0);
    for (int row = high; row < dims; ++row) {
      const double* factors = whitening + row * dims;
      const double own = factors[high];
      for (int low = 0; low <= high; ++low) precision[low] += own * factors[low];
    }
    for (int low = 0; low <= high; ++low) {
      writer.setProduct(low, high, low < high ? -precision[low] : -0.5 * precision[low]);
      linear[low] += precision[low] * mean[high];
      if (low < high) linear[high] += precision[low] * mean[low];
      rest.magnitude += std::abs(precision[low]) * reach[low] * reach[high];
    }
  }
  for (int d = 0; d < dims; ++d) {
    writer.setProduct(d, dims, linear[d]);
    rest.constant -= 0.5 * linear[d] * mean[d];
  }
  return rest;
}

void reportFull(const DoubleExpansion& out, const double* totals, const double* mean, double* sums,
                double* squares) {
  const DoublePolynomials& shape = out.shape;
  const int dims = shape.dims;
  const double count = totals[8 * shape.momentRows()];
  const auto product = [&](int low, int high) {
    return totals[8 * (shape.firstStepOf(low / 8) + high - low / 8 * 8) + low % 8];
  };
  const auto shift = [&](int d) { return out.centres[d] - mean[d]; };
  for (int high = 0; high < dims; ++high) {
    sums[high] = product(high, dims) + count * shift(high);
    for (int low = 0; low <= high; ++low) {
      squares[high * dims + low] = squares[low * dims + high] =
          product(low, high) + shift(low) * product(high, dims) + shift(high) * sums[low];
    }
  }
}

}  // namespace

double levelOf(const Model& model, const Prepared& prepared) {
  if (!model.isGaussian()) return 0;
  std::vector<double> constants = prepared.constants;
  constants.erase(std::remove(constants.begin(), constants.end(), -HUGE_VAL), constants.end());
  return kLog2E * (quantileOf(constants, 0.5) - 0.5 * model.dims());
}

std::optional<HalfExpansion> HalfExpansion::of(const Model& model, const Prepared& prepared,
                                               double level) {
  // These keep the error of a log-density near 1e-4, and the relative error of a variance below
  // 1e-3.
  constexpr double kLargestSquare = 1024;
  constexpr double kLargestMeanSquare = 32;
  const int dims = model.dims();
  const std::vector<double> centres = centresOf(model);
  cv::Mat_<double> scales;
  cv::reduce(prepared.factors, scales, 0, cv::REDUCE_MAX);
  HalfExpansion result;
  std::vector<float2>& pairs = result.axesAndTerms;
  pairs.resize(dims + model.means.total());
  for (int d = 0; d < dims; ++d) pairs[d] = {narrow(centres[d]), narrow(scales(d))};
  for (int c = 0; c < model.components(); ++c) {
    const auto* mean = model.means.ptr<double>(c);
    const auto* whitening = prepared.factors.ptr<double>(c);
    double squares = 0;
    for (int d = 0; d < dims; ++d) {
      // (x - mean) / deviation = slope * z - offset
      const double slope = whitening[d] / pairs[d].y;
      const double offset = whitening[d] * (mean[d] - pairs[d].x);
      if (offset * offset > kLargestSquare) return std::nullopt;
      squares += offset * offset;
      pairs[(c + 1) * dims + d] = {narrow(kLog2E * slope * offset),
                                   narrow(-0.5 * kLog2E * slope * slope)};
    }
    if (squares > kLargestMeanSquare * dims) return std::nullopt;
    result.constants.push_back(narrow(kLog2E * (prepared.constants[c] - 0.5 * squares) - level));
  }
  return result;
}

void HalfExpansion::report(const Model& model, const double* totals, Statistics& statistics) const {
  const int dims = model.dims();
  for (int c = 0; c < model.components(); ++c, totals += 1 + 2 * dims) {
    statistics.weights.ptr<double>()[c] = totals[0];
    for (int d = 0; d < dims; ++d) {
      const double unit = 1.0 / axesAndTerms[d].y;
      const Moments moments{totals[0], totals[1 + d] * unit, totals[1 + dims + d] * unit * unit,
                            axesAndTerms[d].x - model.means.at<double>(c, d)};
      statistics.sums.at<double>(c, d) = moments.sumAboutMean();
      statistics.squares.at<double>(c, d) = moments.squaresAboutMean();
    }
  }
}

std::optional<DoubleExpansion> DoubleExpansion::of(const Model& model, const Prepared& prepared,
                                                   double level, bool hasMasks) {
  // This keeps the error of a log-density, and the relative error of a variance, below 1e-5.
  constexpr double kLargestMagnitude = 1e9;
  DoubleExpansion out{{model.states, model.mixtures, model.dims(), model.isFull(), hasMasks,
                       nullptr, nullptr, nullptr},
                      centresOf(model),
                      {},
                      {}};
  const size_t atOnce = out.shape.tilesAtOnce();
  const size_t tiles = detail::roundUp<size_t>(out.shape.tiles(), atOnce);
  out.constants.assign(8 * tiles, -HUGE_VAL);
  out.factors.resize(64 * (tiles * out.shape.steps() + atOnce * DoublePolynomials::kSpareSteps));
  const Components all = prepared.view();
  std::atomic<bool> cancels = false;
  forCovariances(model, model.components(), [&](int c) {
    const int slot = out.shape.slotOf(c / model.mixtures, c % model.mixtures);
    const SlotWriter writer(out, slot);
    const Remainder rest = model.isFull()
                               ? expandFull(all, c, model.covariances.ptr<double>(c), out, writer)
                               : expandIndependent(all, c, out, writer);
    if (!(rest.magnitude <= kLargestMagnitude)) cancels = true;
    out.constants[slot] = kLog2E * (all.constants[c] + rest.constant) - level;
  });
  if (cancels) return std::nullopt;
  return out;
}

void DoubleExpansion::report(const Model& model, const double* totals,
                             Statistics& statistics) const {
  for (int c = 0; c < model.components(); ++c) {
    const double* own =
        totals + detail::offsetOf(shape.slotOf(c / model.mixtures, c % model.mixtures),
                                  shape.totalsPerSlot());
    const double count = statistics.weights.ptr<double>()[c] = own[8 * shape.momentRows()];
    const auto* mean = model.means.ptr<double>(c);
    auto* sums = statistics.sums.ptr<double>(c);
    if (shape.isFull) reportFull(*this, own, mean, sums, statistics.squares.ptr<double>(c));
    for (int d = 0; !shape.isFull && d < shape.dims; ++d) {
      const double* column = own + d / 8 * 16 + d % 8;
      const double missing = shape.hasMasks ? column[2 * shape.paddedDims()] : 0;
      const Moments moments{count - missing, column[0], column[8], centres[d] - mean[d]};
      sums[d] = moments.sumAboutMean();
      if (!model.isGaussian()) continue;
      statistics.squares.at<double>(c, d) =
          moments.squaresAboutMean() + missing * model.covariances.at<double>(c, d);
    }
  }
}

}  // namespace annex::hmm::cuda
