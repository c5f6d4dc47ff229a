// Union-find.
#pragma once

#include <numeric>
#include <vector>

namespace annex::sfm {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int rootOf(int item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  // Both must be roots.
  void attach(int root, int parent) { parents_[root] = parent; }

 private:
  std::vector<int> parents_;
};

}  // namespace annex::sfm
