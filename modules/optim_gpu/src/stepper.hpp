// What each back end implements: carrying out a job in its memory.
#pragma once

#include <annex/detail/context.hpp>

#include "functions.hpp"

namespace annex::optim {

template <typename T>
class Stepper {
 public:
  virtual ~Stepper() = default;
  virtual int blocksPerRun(const Job<T>&) const { return 1; }
  virtual void advance(const Job<T>& job) = 0;
};

// `fused` is null for the batched modes.
template <typename T>
std::unique_ptr<Stepper<T>> makeCpuStepper(const Fused<T>* fused);
template <typename T>
std::unique_ptr<Stepper<T>> makeCudaStepper(const Fused<T>* fused, Stream& stream);

template <typename T>
BatchFunction::Callback cudaCallbackOf(const Fused<T>& fused, Stream& stream);

}  // namespace annex::optim
