#include <annex/detail/device_array.hpp>

#include <array>
#include <numeric>
#include <utility>

#include "cuda/sort_and_scan.hpp"

namespace annex::detail {

void sortByKey(Context& context, Indices& keys, Indices& values, uint32_t highest) {
  int bits = 1;
  while (bits < 32 && highest >> bits != 0) ++bits;
  Indices otherKeys(context, keys.size());
  Indices otherValues(context, keys.size());
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) {
    if (sortOnGpu(context, {keys.data(), otherKeys.data()}, {values.data(), otherValues.data()},
                  keys.size(), bits)) {
      keys = otherKeys;
      values = otherValues;
    }
    return;
  }
#endif
  for (int shift = 0; shift < bits; shift += 8) {
    const auto digitOf = [&](size_t i) { return keys.data()[i] >> shift & 255; };
    std::array<size_t, 256> places{};
    for (size_t i = 0; i < keys.size(); ++i) ++places[digitOf(i)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (size_t i = 0; i < keys.size(); ++i) {
      const size_t place = places[digitOf(i)]++;
      otherKeys.data()[place] = keys.data()[i];
      otherValues.data()[place] = values.data()[i];
    }
    std::swap(keys, otherKeys);
    std::swap(values, otherValues);
  }
}

void sortKeys([[maybe_unused]] Context& context, Array<uint64_t>& keys, size_t count,
              [[maybe_unused]] int bits) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) {
    const Array<uint64_t> spare(context, count);
    if (sortOnGpu(context, keys.data(), spare.data(), count, bits)) keys = spare;
    return;
  }
#endif
  std::sort(keys.data(), keys.data() + count);
}

void exclusiveSum([[maybe_unused]] Context& context, const Indices& values) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) {
    scanOnGpu(context, values.data(), values.size());
    return;
  }
#endif
  std::exclusive_scan(values.data(), values.data() + values.size(), values.data(), uint32_t{0});
}

}  // namespace annex::detail
