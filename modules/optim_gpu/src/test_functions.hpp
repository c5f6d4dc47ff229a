// The built-in objectives, as a functor like any user's.
#pragma once

#include <cmath>
#include <memory>

#include <annex/detail/optim/job.hpp>
#include <annex/team.hpp>

namespace annex::optim {

using namespace detail::optim;

// Each function is written so as to avoid cancellation near its minimum.
template <typename T>
struct TestFunctor {
  enum Kind { kSphere, kRosenbrock, kRastrigin, kAckley, kGriewank };
  int kind;
  const T* shift;

  // (1 - cos(2 pi z)) / 2
  ANNEX_HD static T ripple(T z) {
    const T angle = T(3.14159265358979323846) * (z - std::rint(z));
#ifdef __CUDA_ARCH__
    // Within a quarter turn, the hardware's sine is good to 2^-21.
    if constexpr (sizeof(T) == sizeof(float)) return __sinf(angle) * __sinf(angle);
#endif
    const T sine = std::sin(angle);
    return sine * sine;
  }

  ANNEX_HD T operator()(const T* x, int dims, Team team) const {
    T squares = 0;
    T other = kind == kGriewank ? 1 : 0;
    const auto forTerms = [&](int count, auto term) {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int d = team.rank(); d < count; d += team.size()) {
        const T z = x[d] - shift[d];
        squares += z * z;
        term(d, z);
      }
    };
    if (kind == kRosenbrock) {
      forTerms(dims - 1, [&](int d, T z) {
        const T valley = x[d + 1] - shift[d + 1] - z * z;
        other += 100 * valley * valley + (1 - z) * (1 - z);
      });
      return team.sum(other);
    }
    if (kind == kGriewank) {
      forTerms(dims, [&](int d, T z) {
        other *= 1 - 2 * ripple(z / (T(6.283185307179586477) * std::sqrt(T(d + 1))));
      });
      return team.sum(squares) / 4000 + (1 - team.reduce(other, [](T a, T b) { return a * b; }));
    }
    forTerms(dims, [&](int, T z) { other += kind == kSphere ? 0 : ripple(z); });
    if (kind != kAckley) return team.sum(squares + 20 * other);
    return -20 * std::expm1(T(-0.2) * std::sqrt(team.sum(squares) / T(dims))) -
           T(2.718281828459045235) * std::expm1(-2 * team.sum(other) / T(dims));
  }
};

// cuda/kernels_*.cu
std::unique_ptr<Launcher<float>> launcherFor(const TestFunctor<float>& functor);
std::unique_ptr<Launcher<double>> launcherFor(const TestFunctor<double>& functor);
template <typename T>
std::unique_ptr<Launcher<T>> batchLauncher();

}  // namespace annex::optim
