// Compares every query with every train row on the CPU, and hands the near ones to a Collector.
#pragma once

#include <functional>
#include <vector>

#include "matcher/types.hpp"

namespace annex::match::cpu {

// Keeps the `most` nearest rows of one query that are within `radius`. They must come in rising
// order.
class Collector {
 public:
  Collector(Norm norm, size_t most, float radius);

  // A row with a larger sum cannot be kept. The sum is the distance, or for L2 its square.
  size_t most() const { return most_; }
  float bound() const { return bound_; }
  void offer(float sum, int row);
  // Nearest first.
  std::vector<Key>& sorted();

 private:
  Norm norm_;
  size_t most_;
  float radius_;
  float bound_;
  std::vector<Key> keys_;  // a heap once it is full
};

// The sum for one pair of rows.
float sumOf(const Descriptors& query, int queryRow, const Descriptors& train, int trainRow,
            Norm norm);

// Calls done(query, its sorted keys) for every query, from several threads. Each query gets a copy
// of `collector`.
void scan(const Problem& problem, const Collector& collector,
          const std::function<void(int, std::vector<Key>&)>& done);

}  // namespace annex::match::cpu
