#include "cuda/emissions/emitters.hpp"

#include <cmath>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>

#include "cuda/emissions/expansion.hpp"
#include "cuda/emissions/float_model.hpp"

namespace annex::hmm::cuda {
namespace {

using detail::Array;

float log2Of(double value) {
  return value > 1e-30 ? std::log2(static_cast<float>(value))
                       : static_cast<float>(std::log2(value));
}

std::vector<double> valuesOf(const cv::Mat& matrix) {
  const auto* first = reinterpret_cast<const double*>(matrix.data);
  return {first, first + matrix.total()};
}

class SymbolEmitter final : public Emitter {
 public:
  explicit SymbolEmitter(const EmitterSetup& setup)
      : model_(setup.model),
        stream_(detail::cudaStreamOf(setup.context)),
        rows_(model_.symbols.cols + 1) {
    const size_t pitch = setup.pitch;
    std::vector<float> table((pitch + 1) * rows_, -INFINITY);
    for (int state = 0; state < model_.states; ++state) {
      const auto* probabilities = model_.symbols.ptr<double>(state);
      for (int row = 0; row < rows_; ++row)
        table[row * pitch + state] = row + 1 < rows_ ? log2Of(probabilities[row]) : 0;
    }
    table_ = {setup.context, table};
    densities_ = {table_.data(), table_.data() + pitch * rows_, nullptr, setup.pitch, 0, nullptr};
    if (setup.needsPeaks) findPeaks(densities_, rows_, stream_);
  }

  size_t bytesPerFrame() const override { return sizeof(int); }
  Densities evaluate(const Observed& observed, Arena& arena, Scratch /*scratch*/) override {
    densities_.symbols = arena.take<int>(observed.frames.rows);
    takeSymbols(observed, model_.symbols.cols, densities_.symbols, stream_);
    return densities_;
  }

  size_t totalCount() const override { return detail::offsetOf(rows_, model_.states); }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    addSymbols(model_.states, rows_, observed.frames.rows, {densities_, posteriors, nullptr},
               scratch, totals, stream_);
  }
  void report(const double* totals, Statistics& statistics) const override {
    cv::transpose(cv::Mat(model_.symbols.cols, model_.states, CV_64F, const_cast<double*>(totals)),
                  statistics.symbols);
  }

 private:
  const Model& model_;
  cudaStream_t stream_;
  int rows_;  // of the table
  Array<float> table_;
  Densities densities_{};
};

// Writes a row of densities per frame.
class FrameEmitter : public Emitter {
 public:
  size_t bytesPerFrame() const override {
    return sizeof(float) * (shares_.densities.pitch + 1 + termsPerFrame_) + sizeof(double);
  }

 protected:
  // `terms` is the length of a row of Shares::terms, if those are needed.
  FrameEmitter(const EmitterSetup& setup, double level, int terms)
      : model_(setup.model),
        stream_(detail::cudaStreamOf(setup.context)),
        shares_{{nullptr, nullptr, nullptr, setup.pitch, level, nullptr}, nullptr, nullptr},
        termsPerFrame_(setup.counts && model_.mixtures > 1 ? terms : 0) {}

  void takeRows(const Observed& observed, Arena& arena) {
    const int frames = observed.frames.rows;
    shares_.densities.values = arena.take<float>(frames, shares_.densities.pitch);
    shares_.densities.peaks = arena.take<float>(frames);
    if (termsPerFrame_ > 0) shares_.terms = arena.take<float>(frames, termsPerFrame_);
  }
  void takeOffsets(const Observed& observed, Arena& arena) {
    shares_.densities.offsets = arena.take<double>(observed.frames.rows);
    survey(model_.family(), observed, shares_.densities.offsets, stream_);
  }
  const Shares& sharesWith(const float* posteriors) {
    shares_.posteriors = posteriors;
    return shares_;
  }

  const Model& model_;
  cudaStream_t stream_;
  Shares shares_;

 private:
  int termsPerFrame_;
};

// The components on the device, for the direct kernels.
struct DirectModel {
  DirectModel(const EmitterSetup& setup, const Prepared& host)
      : model(setup.model),
        view{host.view(), model.states, model.mixtures, setup.strategy.mostMissing} {
    if (!model.hasMeans()) return;
    constants = {setup.context, host.constants};
    means = {setup.context, valuesOf(host.means)};
    factors = {setup.context, valuesOf(host.factors)};
    view.all = {host.family, model.dims(), constants.data(), means.data(), factors.data()};
  }

  size_t totalCount() const {
    return model.hasMeans() ? detail::offsetOf(model.components(), view.totalsPerComponent()) : 0;
  }
  void report(const double* totals, Statistics& statistics) const {
    if (!model.hasMeans()) return;
    const cv::Mat all(view.totalsPerComponent(), model.components(), CV_64F,
                      const_cast<double*>(totals));
    std::copy_n(totals, all.cols, statistics.weights.ptr<double>());
    cv::transpose(all.rowRange(1, 1 + model.dims()), statistics.sums);
    if (model.isGaussian())
      cv::transpose(all.rowRange(1 + model.dims(), all.rows), statistics.squares);
  }

  const Model& model;
  DirectComponents view;
  Array<double> constants;
  Array<double> means;
  Array<double> factors;
};

class DirectEmitter final : public FrameEmitter {
 public:
  DirectEmitter(const EmitterSetup& setup, const Prepared& host, double level)
      : FrameEmitter(setup, level, setup.model.components()), direct_(setup, host) {}

  size_t leastScratch() const override { return cuda::leastScratch(direct_.view); }
  Densities evaluate(const Observed& observed, Arena& arena, Scratch scratch) override {
    takeRows(observed, arena);
    takeOffsets(observed, arena);
    cuda::evaluate(direct_.view, observed.frames, shares_.densities, shares_.terms, scratch,
                   stream_);
    return shares_.densities;
  }

  size_t totalCount() const override { return direct_.totalCount(); }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    if (model_.hasMeans())
      addMoments(direct_.view, observed.frames, sharesWith(posteriors), scratch, totals, stream_);
  }
  void report(const double* totals, Statistics& statistics) const override {
    direct_.report(totals, statistics);
  }

 private:
  DirectModel direct_;
};

class DoubleEmitter : public FrameEmitter {
 public:
  DoubleEmitter(const EmitterSetup& setup, DoubleExpansion host, double level)
      : FrameEmitter(setup, level, 8 * host.shape.tiles()),
        host_(std::move(host)),
        polynomials_(host_.shape) {
    std::vector<double> all = std::move(host_.factors);
    all.insert(all.end(), host_.constants.begin(), host_.constants.end());
    all.insert(all.end(), host_.centres.begin(), host_.centres.end());
    arrays_ = {setup.context, all};
    polynomials_.factors = arrays_.data();
    polynomials_.centres = arrays_.data() + all.size() - host_.centres.size();
    polynomials_.constants = polynomials_.centres - host_.constants.size();
  }

  Densities evaluate(const Observed& observed, Arena& arena, Scratch /*scratch*/) override {
    takeRows(observed, arena);
    takeOffsets(observed, arena);
    cuda::evaluate(polynomials_, observed.frames, shares_.densities, shares_.terms, stream_);
    return shares_.densities;
  }

  size_t totalCount() const override {
    return detail::offsetOf(polynomials_.slots(), polynomials_.totalsPerSlot());
  }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    addMoments(polynomials_, observed.frames, sharesWith(posteriors), scratch, totals, stream_);
  }
  void report(const double* totals, Statistics& statistics) const override {
    host_.report(model_, totals, statistics);
  }

 private:
  DoubleExpansion host_;
  DoublePolynomials polynomials_;
  Array<double> arrays_;
};

// Full covariances with missing values. The product takes the whole frames, and the direct kernels
// those with a gap, whose marginal density is no polynomial with fixed factors.
class GappedEmitter final : public DoubleEmitter {
 public:
  GappedEmitter(const EmitterSetup& setup, DoubleExpansion expansion, const Prepared& host,
                double level)
      : DoubleEmitter(setup, std::move(expansion), level),
        direct_(setup, host),
        ownTermsPerFrame_(setup.counts && model_.mixtures > 1 ? model_.components() : 0) {}

  size_t bytesPerFrame() const override {
    return DoubleEmitter::bytesPerFrame() + 1 + sizeof(float) * ownTermsPerFrame_;
  }
  size_t leastScratch() const override { return cuda::leastScratch(direct_.view); }
  Densities evaluate(const Observed& observed, Arena& arena, Scratch scratch) override {
    DoubleEmitter::evaluate(observed, arena, scratch);
    auto* gaps = arena.take<uint8_t>(observed.frames.rows);
    markGaps(observed.frames, gaps, stream_);
    direct_.view.marks = gaps;
    if (ownTermsPerFrame_ > 0)
      ownTerms_ = arena.take<float>(observed.frames.rows, ownTermsPerFrame_);
    cuda::evaluate(direct_.view, observed.frames, shares_.densities, ownTerms_, scratch, stream_);
    return shares_.densities;
  }

  size_t totalCount() const override { return DoubleEmitter::totalCount() + direct_.totalCount(); }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    addMoments(direct_.view, observed.frames, {shares_.densities, posteriors, ownTerms_}, scratch,
               totals + DoubleEmitter::totalCount(), stream_);
    clearMarked(direct_.view.marks, observed.frames.rows, shares_.densities.pitch, posteriors,
                stream_);
    DoubleEmitter::count(observed, posteriors, scratch, totals);
  }
  void report(const double* totals, Statistics& statistics) const override {
    DoubleEmitter::report(totals, statistics);
    Statistics ofGaps = zeroStatistics(model_);
    direct_.report(totals + DoubleEmitter::totalCount(), ofGaps);
    statistics.weights += ofGaps.weights;
    statistics.sums += ofGaps.sums;
    statistics.squares += ofGaps.squares;
  }

 private:
  DirectModel direct_;
  int ownTermsPerFrame_;
  float* ownTerms_ = nullptr;
};

// The kernels in float take most frames, and leave the others to the direct ones.
class FloatEmitter final : public FrameEmitter {
 public:
  FloatEmitter(const EmitterSetup& setup, const FloatModel& floats, const Prepared& host,
               double level)
      : FrameEmitter(setup, level, setup.model.components()),
        direct_(setup, host),
        constants_(setup.context, floats.constants),
        means_(setup.context, floats.means),
        axes_(setup.context, floats.axes),
        gaussians_(floats.shape) {
    gaussians_.constants = constants_.data();
    gaussians_.means = means_.data();
    gaussians_.axes = axes_.data();
  }

  size_t bytesPerFrame() const override { return FrameEmitter::bytesPerFrame() + 1; }
  size_t leastScratch() const override { return cuda::leastScratch(direct_.view); }
  Densities evaluate(const Observed& observed, Arena& arena, Scratch scratch) override {
    takeRows(observed, arena);
    takeOffsets(observed, arena);
    auto* left = arena.take<uint8_t>(observed.frames.rows);
    cuda::evaluate(gaussians_, observed.frames, shares_.densities, shares_.terms, left, stream_);
    direct_.view.marks = left;
    cuda::evaluate(direct_.view, observed.frames, shares_.densities, shares_.terms, scratch,
                   stream_);
    return shares_.densities;
  }

  size_t totalCount() const override { return direct_.totalCount(); }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    addMoments(direct_.view, observed.frames, sharesWith(posteriors), scratch, totals, stream_);
    clearMarked(direct_.view.marks, observed.frames.rows, shares_.densities.pitch, posteriors,
                stream_);
    addMoments(gaussians_, observed.frames, shares_, scratch, totals, stream_);
  }
  void report(const double* totals, Statistics& statistics) const override {
    direct_.report(totals, statistics);
  }

 private:
  DirectModel direct_;
  Array<float> constants_;
  Array<float2> means_;
  Array<float4> axes_;
  FloatGaussians gaussians_;
};

class HalfEmitter final : public FrameEmitter {
 public:
  HalfEmitter(const EmitterSetup& setup, HalfExpansion host, double level)
      : FrameEmitter(setup, level, 0),
        host_(std::move(host)),
        pairs_(setup.context, host_.axesAndTerms),
        constants_(setup.context, host_.constants),
        polynomials_{model_.states, model_.mixtures,   model_.dims(),
                     pairs_.data(), constants_.data(), pairs_.data() + model_.dims(),
                     nullptr},
        packed_(setup.context, polynomials_.packedCount()) {
    polynomials_.packed = packed_.data();
    pack(polynomials_, stream_);
  }

  Densities evaluate(const Observed& observed, Arena& arena, Scratch /*scratch*/) override {
    takeRows(observed, arena);
    cuda::evaluate(polynomials_, observed, shares_.densities, stream_);
    return shares_.densities;
  }

  size_t totalCount() const override {
    return detail::offsetOf(model_.components(), 1 + 2 * model_.dims());
  }
  void count(const Observed& observed, float* posteriors, Scratch scratch,
             double* totals) override {
    addMoments(polynomials_, observed.frames, sharesWith(posteriors), scratch, totals, stream_);
  }
  void report(const double* totals, Statistics& statistics) const override {
    host_.report(model_, totals, statistics);
  }

 private:
  HalfExpansion host_;
  Array<float2> pairs_;
  Array<float> constants_;
  HalfPolynomials polynomials_;
  Array<uint4> packed_;
};

}  // namespace

std::unique_ptr<Emitter> makeEmitter(const EmitterSetup& setup) {
  // With fewer features the half-precision products would mostly multiply zeros.
  constexpr int kLeastHalfDims = 8;
  // Fewer take less time in double than the extra launches of the way in float.
  constexpr double kLeastFloatProducts = 1 << 14;
  const Model& model = setup.model;
  if (model.emission == Emission::Categorical) return std::make_unique<SymbolEmitter>(setup);
  const Prepared prepared(model);
  const double level = levelOf(model, prepared);
  if (setup.strategy.mayUseHalves && model.family() == Family::Diagonal &&
      model.dims() >= kLeastHalfDims && model.dims() <= HalfPolynomials::kMaxDims &&
      hasHalfKernels()) {
    if (std::optional<HalfExpansion> host = HalfExpansion::of(model, prepared, level))
      return std::make_unique<HalfEmitter>(setup, std::move(*host), level);
  }
  const bool hasMissing = setup.strategy.mostMissing > 0;
  const double products =
      1.0 * setup.frames * model.components() * model.covarianceWidth(model.dims());
  if (products >= kLeastFloatProducts && detail::hasSlowDoubles()) {
    if (const std::optional<FloatModel> floats = FloatModel::of(model, prepared, level, hasMissing))
      return std::make_unique<FloatEmitter>(setup, *floats, prepared, level);
  }
  if (model.hasMeans()) {
    std::optional<DoubleExpansion> host =
        DoubleExpansion::of(model, prepared, level, hasMissing && !model.isFull());
    if (host && hasMissing && model.isFull())
      return std::make_unique<GappedEmitter>(setup, std::move(*host), prepared, level);
    if (host) return std::make_unique<DoubleEmitter>(setup, std::move(*host), level);
  }
  return std::make_unique<DirectEmitter>(setup, prepared, level);
}

}  // namespace annex::hmm::cuda
