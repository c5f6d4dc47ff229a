#pragma once

#include <annex/detail/optim/cma.hpp>
#include <annex/detail/optim/evolution.hpp>
#include <annex/detail/optim/foraging.hpp>
#include <annex/detail/optim/harmony.hpp>
#include <annex/detail/optim/polish.hpp>
#include <annex/detail/optim/scatter.hpp>

namespace annex::detail::optim {

template <typename T>
struct Tag {
  using Type = T;
};

// Returns body(Tag of the method's class).
template <typename T, typename Body>
auto withAlgorithm(Method method, Body body) {
  if (method == Method::Evolution) return body(Tag<Evolution<T, false>>());
  if (method == Method::AdaptiveEvolution) return body(Tag<Evolution<T, true>>());
  if (method == Method::Scatter) return body(Tag<Scatter<T>>());
  if (method == Method::Harmony) return body(Tag<Harmony<T>>());
  if (method == Method::Cma) return body(Tag<Cma<T>>());
  if (method == Method::Polish) return body(Tag<Polish<T>>());
  return body(Tag<Foraging<T>>());
}

}  // namespace annex::detail::optim
