// Deb's feasibility rules: a feasible point beats any other, and among the others the lesser
// violation wins. The algorithms compare single numbers, so a violation is mapped, in order, to a
// band of huge costs.
#pragma once

#include <cmath>

#include <annex/detail/view.hpp>

namespace annex::detail::optim {

template <typename T>
class Feasibility {
  static constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  using Bits = std::conditional_t<kIsFloat, uint32_t, uint64_t>;
  // A violation loses so many of its last bits, which lets all its magnitudes fit the band.
  static constexpr int kLostBits = kIsFloat ? 4 : 5;

 public:
  static constexpr T kBand = static_cast<T>(kIsFloat ? 0x1p96 : 0x1p900);

  // The point is feasible if none of the `count` values is above 0.
  ANNEX_HD static T costOf(T cost, const T* constraints, int count) {
    T violation = 0;
    for (int i = 0; i < count; ++i) violation += constraints[i] <= 0 ? 0 : constraints[i];
    if (violation == 0) return cost >= kBand && cost < T(HUGE_VAL) ? cast<T>(band() - 1) : cost;
    return violation < T(HUGE_VAL) ? cast<T>(band() + 1 + (cast<Bits>(violation) >> kLostBits))
                                   : T(HUGE_VAL);
  }

  // Rounded up, so that it is never 0 in the band.
  static T violationOf(T cost) {
    if (cost < kBand || cost == T(HUGE_VAL)) return cost < kBand ? 0 : cost;
    return cast<T>((cast<Bits>(cost) - band()) << kLostBits);
  }

 private:
  template <typename To, typename From>
  ANNEX_HD static To cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
  }
  ANNEX_HD static Bits band() { return cast<Bits>(kBand); }
};

}  // namespace annex::detail::optim
