// The operations that each back end implements. Arrays are in its memory, and not empty.
#pragma once

#include <annex/detail/context.hpp>
#include <annex/linalg_gpu.hpp>

#include "refinement.hpp"

namespace annex::linalg {

using detail::Context;

template <typename T>
class Engine {
 public:
  virtual ~Engine() = default;

  virtual void factor(Context& context, View<const T> src, View<T> dst, View<int> status,
                      const CholeskyOptions& options) const = 0;
  // On entry x holds the right-hand sides, and on return the solutions.
  virtual void solve(Context& context, View<const T> factor, View<T> x, Passes passes) const = 0;
  virtual void invert(Context& context, View<const T> factor, View<T> inverse) const = 0;
  virtual void logDet(Context& context, View<const T> factor, View<double> out) const = 0;

  // `structure` is 0 on entry.
  virtual void findStructure(Context& context, View<const T> batch, View<int> structure) const = 0;

  // These two also refuse a pivot that is rounding noise.
  virtual void solveSystems(Context& context, const Systems<T>& systems) const = 0;
  virtual void invertMatrix(Context& context, View<const T> matrix, View<T> inverse,
                            View<int> status) const = 0;
};

// The steps of iterative refinement.
class Refiner {
 public:
  virtual ~Refiner() = default;

  virtual void narrow(Context& context, const Narrowing& job) const = 0;
  // residual -= a x
  virtual void subtractProduct(Context& context, View<const double> a, View<const double> x,
                               View<double> residual) const = 0;
  virtual void measure(Context& context, const Correction& job) const = 0;
  virtual void correct(Context& context, const Correction& job) const = 0;
};

struct Engines {
  const Engine<float>& floats;
  const Engine<double>& doubles;
  const Refiner& refiner;
};

const Engines& cpuEngines();
const Engines& cudaEngines();

inline const Engines& enginesOf([[maybe_unused]] const Context& context) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return cudaEngines();
#endif
  return cpuEngines();
}

// Whether the current CUDA device can run tiles of this size.
bool cudaTileFits(int tile, bool isDouble);

}  // namespace annex::linalg
