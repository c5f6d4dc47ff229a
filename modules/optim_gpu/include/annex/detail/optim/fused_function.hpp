// What the library asks of an objective that is fused into the kernels.
#pragma once

#include <memory>
#include <type_traits>

#include <annex/core.hpp>
#include <annex/detail/optim/job.hpp>
#include <annex/team.hpp>

namespace annex::detail::optim {

template <typename T>
class ANNEX_API Fused {
 public:
  virtual ~Fused() = default;
  // On the host, from any thread.
  virtual T evaluate(const T* x) const = 0;
  virtual std::unique_ptr<Launcher<T>> launcher(Stream& stream) const = 0;
};

// Detects a functor that takes a Team. std::is_invocable cannot be used, because under Clang it
// does not see a __device__ operator().
template <typename T, typename Functor>
ANNEX_HD auto takesTeam(const Functor* functor)
    -> decltype((*functor)(static_cast<const T*>(nullptr), 0, std::declval<Team>()),
                std::true_type());
template <typename T>
ANNEX_HD std::false_type takesTeam(const void* functor);

template <typename T, typename Functor>
constexpr bool kTakesTeam = decltype(takesTeam<T>(static_cast<const Functor*>(nullptr)))::value;

}  // namespace annex::detail::optim
