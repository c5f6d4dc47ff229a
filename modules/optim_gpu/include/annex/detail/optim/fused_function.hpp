// What the library asks of an objective that is fused into the kernels.
#pragma once

#include <memory>
#include <type_traits>

#include <annex/core.hpp>
#include <annex/detail/optim/job.hpp>
#include <annex/optim_team.hpp>

namespace annex::detail::optim {

template <typename T>
class ANNEX_API Fused {
 public:
  virtual ~Fused() = default;
  // Stays the first function, so that a library can ask a program built from other headers.
  virtual int jobVersion() const = 0;
  // On the host, from any thread.
  virtual T evaluate(const T* x) const = 0;
  virtual std::unique_ptr<Launcher<T>> launcher(Stream& stream) const = 0;
};

template <typename T, typename Functor>
constexpr bool kTakesTeam = std::is_invocable_v<const Functor&, const T*, int, Team>;

}  // namespace annex::detail::optim
