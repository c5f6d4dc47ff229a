#pragma once

#include "matcher/cuda/tensor_search.hpp"

namespace annex::match::cuda {

// Guided matching among any number of sets, each of which gets its grid once. Its device must be
// current.
class GuidedSearch {
 public:
  GuidedSearch(detail::Context& context, const std::vector<Descriptors>& sets, Norm norm);

  void run(const std::vector<Link>& links) const;

 private:
  detail::Context& context_;
  AlignedSets aligned_;
  Norm norm_;
  detail::Array<Descriptors> sets_;
  detail::Array<PointGrid> grids_;
  detail::Array<int> starts_;
  detail::Array<GridEntry> entries_;
};

}  // namespace annex::match::cuda
