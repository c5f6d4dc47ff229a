// The search on tensor cores among any number of sets, each of which is packed once. See
// packed.hpp.
#pragma once

#include <optional>
#include <vector>

#include <annex/detail/device_array.hpp>

#include "matcher/cuda/packed.hpp"
#include "matcher/pair_types.hpp"

namespace annex::match::cuda {

// The sets with rows that start at multiples of 16 bytes and are filled up with zeros. Those that
// are not like that already are copied.
struct AlignedSets {
  AlignedSets(detail::Context& context, std::vector<Descriptors> given);

  std::vector<Descriptors> sets;
  std::optional<detail::Buffer> copies;
};

// Its device must be current.
class TensorSearch {
 public:
  static bool supports(Norm norm, const Descriptors& like, int neighbours, int trainRows = 0);

  // `isPlain` says that no link will have a mask or more than two neighbours.
  TensorSearch(detail::Context& context, const std::vector<Descriptors>& sets, Norm norm,
               bool isPlain);

  void run(const std::vector<Link>& links) const;

 private:
  // All sets in one encoding.
  struct Packing {
    Method method{};
    int chunks = 0;
    std::vector<PackedSet> sets;
    std::optional<detail::Buffer> memory;
    size_t spare = 0;  // where its part for Task::found starts
  };

  void pack(Packing& packing, Encoding encoding, int columnBytes, int* notBytes);
  std::vector<Gathering> gatherQueries(const std::vector<Link>& links,
                                       std::optional<detail::Buffer>& memory) const;
  void run(const Packing& packing, const std::vector<Link>& links) const;
  void launch(const Packing& packing, std::vector<Task>& tasks) const;

  detail::Context& context_;
  AlignedSets aligned_;
  Descriptors like_;
  Norm norm_;
  detail::Array<int> notBytes_;
  Packing shortBytes_;
  Packing general_;
};

}  // namespace annex::match::cuda
