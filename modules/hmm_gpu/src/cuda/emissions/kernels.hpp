// The launchers for log-densities and their counts.
//
// A Gaussian's or a Poisson's log-density is a polynomial in the features, so all log-densities are
// one matrix product and all moments another. There are three ways, from the quickest to the most
// general: that product in split half precision, the same in double, and the functions that the CPU
// uses, which are called direct. Where doubles are slow, Gaussians in float come before the product
// in double.
#pragma once

#include "cuda/kernels.hpp"
#include "emission_math.hpp"

namespace annex::hmm::cuda {

struct Observed {
  View<const float> frames;
  int firstFrame;  // the index in the corpus of the chunk's first frame
  Findings* findings;
};

// A share is the part of a frame that goes to one component.
struct Shares {
  Densities densities;
  const float* posteriors;
  // For mixtures, log(weight * density) of each frame and component, less the frame's offset.
  float* terms;
};

// Diagonal Gaussians as polynomials in z = (x - centre) * scale.
struct HalfPolynomials {
  static constexpr int kMaxDims = 40;

  int states;
  int mixtures;
  int dims;
  const float2* axes;      // [dim]: centre and scale
  const float* constants;  // [state][mixture]
  const float2* terms;     // [state][mixture][dim]: the factors of z and of z^2
  uint4* packed;

  // The k-steps of the matrix product, each of which covers eight dimensions. The result is rounded
  // up to a count for which a kernel is compiled.
  ANNEX_HD int steps() const { return dims <= 16 ? 2 : dims <= 24 ? 3 : 5; }
  size_t packedCount() const { return size_t{32} * detail::divUp(states, 8) * mixtures * steps(); }
};

// Components as polynomials in z = x - centre, which is 0 where x is missing. A tile is the same
// mixture of eight neighbouring states, and a slot is a place in a tile.
//
// If not `isFull`, the monomials are z and z^2 of each column. With `hasMasks`, the columns from
// paddedDims() on are 1 where a value is missing. If `isFull`, the dimensions form groups of eight,
// and each is multiplied by every z from the first of its group on, and then by 1.
struct DoublePolynomials {
  int states;
  int mixtures;
  int dims;
  bool isFull;
  bool hasMasks;
  const double* centres;    // [dim]
  const double* constants;  // [slot], less the level
  // [tiles at once][step][half][tile][lane], for the slot lane / 4. With q = lane % 4, the halves
  // of a step have the factors of z and z^2 of the column 4 step + q or, if `isFull`, of a z times
  // the group's z_q and z_(q + 4). The kernel reads ahead into some spare steps at the end.
  const double* factors;
  static constexpr int kSpareSteps = 5;

  ANNEX_HD int tiles() const { return detail::divUp(states, 8) * mixtures; }
  // The tiles that a warp evaluates at once. The arrays are padded to a multiple of it.
  ANNEX_HD int tilesAtOnce() const {
    return tiles() == 1 ? 1 : !isFull && (tiles() % 8 == 0 || tiles() > 28) ? 8 : 4;
  }
  ANNEX_HD int slots() const { return 8 * detail::roundUp(tiles(), 4); }
  ANNEX_HD int slotOf(int state, int mixture) const {
    return (state / 8 * mixtures + mixture) * 8 + state % 8;
  }
  ANNEX_HD int groups() const { return detail::divUp(dims, 8); }
  ANNEX_HD int paddedDims() const { return 8 * groups(); }
  ANNEX_HD int firstStepOf(int group) const { return group * (dims + 5 - 4 * group); }
  ANNEX_HD int steps() const {
    return isFull ? firstStepOf(groups()) : detail::divUp(dims + (hasMasks ? paddedDims() : 0), 4);
  }
  // A slot's totals are rows of eight moments, and then the count. If `isFull` there is a row per
  // step. Otherwise each eight columns have a row for z and one for z^2.
  ANNEX_HD int momentRows() const { return isFull ? steps() : groups() * (hasMasks ? 4 : 2); }
  ANNEX_HD int totalsPerSlot() const { return 8 * momentRows() + 2; }
};

// The totals of FloatGaussians and DirectComponents are [count, sums, squares][component].
ANNEX_HD int totalsFor(int dims, bool isFull) { return 1 + dims + dims * (isFull ? dims : 1); }

// Gaussians for the kernels in float. Their factors are scaled so that squared distances are in
// bits.
struct FloatGaussians {
  static constexpr int kMaxDims = 160;
  static constexpr int kTile = 8;
  enum class Form { Diagonal, DiagonalWithGaps, Full };

  int states;
  int mixtures;
  int dims;
  Form form;
  const float* constants;  // [component], less the level
  const float2* means;     // [component][dim], each the sum of its two parts
  // With full covariance, [component][eight rows][column][row] of the lower triangular whitening
  // matrix. Otherwise the mean's high part, the factor, what the low part adds to their product,
  // and what a missing value counts for.
  const float4* axes;

  ANNEX_HD static float distanceOf(float x, float2 mean) { return (x - mean.x) - mean.y; }
  ANNEX_HD int components() const { return states * mixtures; }
  ANNEX_HD int totalsPerComponent() const { return totalsFor(dims, form == Form::Full); }
  ANNEX_HD size_t axisOf(int component, int dim) const {
    return (detail::offsetOf(component / kTile, dims) + dim) * kTile + component % kTile;
  }
  ANNEX_HD int whiteningColumns() const {
    const int wholeGroups = (dims - 1) / kTile;
    return kTile * wholeGroups * (wholeGroups + 1) / 2 + dims;
  }
};

struct DirectComponents {
  Components all;
  int states;
  int mixtures;
  int mostMissing;                 // frames with more are left out, and reported
  const uint8_t* marks = nullptr;  // if given, only the frames marked here are taken

  ANNEX_HD int totalsPerComponent() const {
    return totalsFor(all.dims, all.family == Family::Full);
  }
};

// observations.cu
// Writes frames - centre. `centre` has a value per column, or is null.
void narrow(View<const double> frames, const double* centre, View<float> narrowed,
            cudaStream_t stream);
// Lowers `first` to the first frame with a value that is not allowed. `symbolCount` is for symbols.
void findRefused(Family family, View<const float> frames, int symbolCount, unsigned* first,
                 cudaStream_t stream);
// Copies the frames with these indices.
void gather(View<const float> frames, const int* indices, View<float> rows, cudaStream_t stream);
// Reports bad and missing values, and sets each frame's offset to its common terms, unless
// `offsets` is null.
void survey(Family family, const Observed& observed, double* offsets, cudaStream_t stream);
// Marks the frames that have a missing value.
void markGaps(View<const float> frames, uint8_t* gaps, cudaStream_t stream);
// Zeroes the rows of the marked frames.
void clearMarked(const uint8_t* marks, int frames, int pitch, float* rows, cudaStream_t stream);
// Writes each frame's row of the table of densities.
void takeSymbols(const Observed& observed, int symbolCount, int* rows, cudaStream_t stream);
void findPeaks(const Densities& densities, int rows, cudaStream_t stream);

// symbol_counts.cu. Adds each frame's posteriors to totals[row of the table][state].
void addSymbols(int states, int tableRows, int frames, const Shares& shares, Scratch scratch,
                double* totals, cudaStream_t stream);

// half_polynomials.cu
bool hasHalfKernels();
void pack(const HalfPolynomials& model, cudaStream_t stream);
void evaluate(const HalfPolynomials& model, const Observed& observed, const Densities& out,
              cudaStream_t stream);
// Adds the sums of 1, z and z^2 to totals[state][mixture][1 + 2 dims].
void addMoments(const HalfPolynomials& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream);

// double_densities.cu and double_moments.cu. The terms are [frame][slot]. After survey().
void evaluate(const DoublePolynomials& model, View<const float> frames, const Densities& out,
              float* terms, cudaStream_t stream);
void addMoments(const DoublePolynomials& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream);

// float_densities.cu and float_moments.cu. The terms and the totals are laid out as for
// DirectComponents. `left` marks the frames for which the results are not precise: those far from
// all means, and those with gaps that the model does not take.
void evaluate(const FloatGaussians& model, View<const float> frames, const Densities& out,
              float* terms, uint8_t* left, cudaStream_t stream);
void addMoments(const FloatGaussians& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream);

// direct.cu. The terms are [frame][component]. After survey().
size_t leastScratch(const DirectComponents& model);
void evaluate(const DirectComponents& model, View<const float> frames, const Densities& out,
              float* terms, Scratch scratch, cudaStream_t stream);
void addMoments(const DirectComponents& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream);

}  // namespace annex::hmm::cuda
