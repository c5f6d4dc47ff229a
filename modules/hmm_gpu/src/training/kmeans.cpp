#include "training/kmeans.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/detail/view.hpp>

namespace annex::hmm {
namespace {

// So many rows are stored column by column, and measured together by vector instructions.
constexpr int kTileRows = 32;

// Each row's nearest centre so far. The lists are padded to whole tiles.
struct Assignment {
  std::vector<float> distances;  // squared
  std::vector<int> labels;
  double cost = 0;  // the sum of the distances
};

// Gives each row of a tile to the nearest of these centres, if that is nearer than the one it has.
void assignTile(const float* tile, const cv::Mat_<float>& centres, int firstLabel,
                float* __restrict distances, int* __restrict labels) {
  for (int c = 0; c < centres.rows; ++c) {
    std::array<float, kTileRows> sums{};
    const float* column = tile;
    for (int d = 0; d < centres.cols; ++d, column += kTileRows) {
      const float centre = centres(c, d);
      for (int i = 0; i < kTileRows; ++i) sums[i] += (column[i] - centre) * (column[i] - centre);
    }
    for (int i = 0; i < kTileRows; ++i) {
      const int isNearer = sums[i] < distances[i] ? -1 : 0;
      labels[i] = (labels[i] & ~isNearer) | ((firstLabel + c) & isNearer);
      distances[i] = std::min(distances[i], sums[i]);
    }
  }
}

#ifdef __x86_64__
// The same operations in the same order, and so the same result.
[[gnu::target("avx2"), gnu::flatten]] void assignTileWithAvx2(const float* tile,
                                                              const cv::Mat_<float>& centres,
                                                              int firstLabel,
                                                              float* __restrict distances,
                                                              int* __restrict labels) {
  assignTile(tile, centres, firstLabel, distances, labels);
}
#endif

class KMeans {
 public:
  KMeans(const cv::Mat_<float>& rows, uint64_t seed)
      : rows_(rows),
        tiles_(detail::divUp(rows.rows, kTileRows), rows.cols * kTileRows, 0.0F),
        random_(seed) {
    for (int y = 0; y < rows.rows; ++y) {
      for (int d = 0; d < rows.cols; ++d)
        tiles_(y / kTileRows, d * kTileRows + y % kTileRows) = rows(y, d);
    }
  }

  Assignment run(int count, int iterations) {
    Assignment current = seeded(count);
    for (int iteration = 1; iteration < iterations; ++iteration) {
      Assignment next = unassigned();
      assign(centresOf(current, count), 0, next);
      const bool isSettled = next.labels == current.labels;
      current = std::move(next);
      if (isSettled) break;
    }
    return current;
  }

 private:
  Assignment unassigned() const {
    const size_t padded = size_t{kTileRows} * tiles_.rows;
    return {std::vector<float>(padded, HUGE_VALF), std::vector<int>(padded)};
  }

  void assign(const cv::Mat_<float>& centres, int firstLabel, Assignment& nearest) const {
    constexpr size_t kProductsPerThread = 1 << 19;
    auto* assignOne = assignTile;
#ifdef __x86_64__
    if (detail::cpuHas(detail::InstructionSet::Avx2)) assignOne = assignTileWithAvx2;
#endif
    detail::parallelFor(
        tiles_.rows,
        [&](int tile) {
          const size_t first = size_t{kTileRows} * tile;
          assignOne(tiles_[tile], centres, firstLabel, &nearest.distances[first],
                    &nearest.labels[first]);
        },
        static_cast<int>(detail::divUp(tiles_.total() * centres.rows, kProductsPerThread)));
    nearest.cost = cv::sum(cv::Mat(1, rows_.rows, CV_32F, nearest.distances.data()))[0];
  }

  // Each new centre is the best of a few rows, which are drawn in proportion to their distance.
  Assignment seeded(int count) {
    constexpr int kTrials = 3;
    Assignment best = unassigned();
    assign(rows_.row(static_cast<int>(random_() % rows_.rows)), 0, best);
    for (int label = 1; label < count; ++label) {
      const Assignment before = best;
      for (int trial = 0; trial < kTrials; ++trial) {
        double rest = std::uniform_real_distribution<double>(0, 1)(random_) * before.cost;
        int y = 0;
        while (y + 1 < rows_.rows && (rest -= before.distances[y]) >= 0) ++y;
        Assignment tried = before;
        assign(rows_.row(y), label, tried);
        if (tried.cost < best.cost) best = std::move(tried);
      }
    }
    return best;
  }

  // A cluster without rows moves to the row that is farthest from its centre.
  cv::Mat_<float> centresOf(Assignment& current, int count) const {
    const int dims = rows_.cols;
    cv::Mat_<double> sums(count, dims, 0.0);
    std::vector<int> sizes(count);
    for (int y = 0; y < rows_.rows; ++y) {
      const float* row = rows_[y];
      double* sum = sums[current.labels[y]];
      for (int d = 0; d < dims; ++d) sum[d] += row[d];
      ++sizes[current.labels[y]];
    }
    cv::Mat_<float> centres(count, dims);
    const auto distances = current.distances.begin();
    for (int c = 0; c < count; ++c) {
      if (sizes[c] > 0) {
        for (int d = 0; d < dims; ++d) centres(c, d) = static_cast<float>(sums(c, d) / sizes[c]);
        continue;
      }
      const auto farthest = std::max_element(distances, distances + rows_.rows);
      std::copy_n(rows_[static_cast<int>(farthest - distances)], dims, centres[c]);
      *farthest = 0;
    }
    return centres;
  }

  const cv::Mat_<float>& rows_;
  cv::Mat_<float> tiles_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<int> kMeans(const cv::Mat_<float>& rows, int count, int attempts, int iterations,
                        uint64_t seed) {
  KMeans search(rows, seed);
  Assignment best = search.run(count, iterations);
  for (int attempt = 1; attempt < attempts; ++attempt) {
    if (Assignment other = search.run(count, iterations); other.cost < best.cost)
      best = std::move(other);
  }
  best.labels.resize(rows.rows);
  return std::move(best.labels);
}

}  // namespace annex::hmm
