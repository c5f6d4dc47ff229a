// Distances by any norm on the ordinary cores, and the two things that can be done with them.
#include <cmath>
#include <type_traits>

#include <annex/detail/buffer.hpp>
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/metrics.cuh"
#include "matcher/cuda/stages.hpp"
#include "matcher/cuda/top_two.cuh"

namespace annex::match::cuda {
namespace {

using detail::threadIndex;

constexpr int kTile = 64;      // queries, and train rows, per block
constexpr int kPerThread = 4;  // of each
constexpr int kSide = kTile / kPerThread;
constexpr int kThreads = kSide * kSide;
constexpr int kWords = 32;           // of a descriptor, staged at a time
constexpr int kStride = kWords + 4;  // puts eight rows in different banks
constexpr int kBlocksPerMultiprocessor = 2;

using Staged = unsigned[kTile][kStride];

// Rows from `end` on, and bytes past a row, are zero.
__device__ __forceinline__ void stage(const View<const uint8_t>& rows, int first, int end,
                                      int rowBytes, int firstByte, Staged& staged) {
  const int word = threadIndex() % kWords;
  const int byte = firstByte + 4 * word;
  const bool whole =
      byte + 4 <= rowBytes && (reinterpret_cast<uintptr_t>(rows.data) | rows.step) % 4 == 0;
#pragma unroll
  for (int i = 0; i < kTile; i += kThreads / kWords) {
    const int row = i + threadIndex() / kWords;
    unsigned value = 0;
    if (first + row < end && byte < rowBytes) {
      const uint8_t* source = rows.row(first + row) + byte;
      if (whole) {
        value = *reinterpret_cast<const unsigned*>(source);
      } else {
        for (int k = 0; k < min(4, rowBytes - byte); ++k) value |= unsigned{source[k]} << 8 * k;
      }
    }
    staged[row][word] = value;
  }
}

template <typename Metric>
__device__ __forceinline__ void addWords(const Staged& queries, const Staged& trains, int words,
                                         typename Metric::Sum (&sums)[kPerThread][kPerThread]) {
  for (int word = 0; word < words; word += 4) {
    uint4 q[kPerThread];
    uint4 t[kPerThread];
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      q[i] = *reinterpret_cast<const uint4*>(&queries[threadIndex() / kSide + i * kSide][word]);
      t[i] = *reinterpret_cast<const uint4*>(&trains[threadIndex() % kSide + i * kSide][word]);
    }
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        auto& sum = sums[i][j];
        sum = Metric::add(Metric::add(sum, q[i].x, t[j].x), q[i].y, t[j].y);
        sum = Metric::add(Metric::add(sum, q[i].z, t[j].z), q[i].w, t[j].w);
      }
    }
  }
}

// A sink gets every pair of a thread, with a State for each of the thread's queries.
struct TopTwoSink {
  struct State {
    TopTwo<Key> best{kNoMatch, kNoMatch};
  };
  __device__ static void take(State& state, int /*query*/, int train, float distance) {
    state.best.add(keyOf(distance, train));
  }
  __device__ void finish(const State& state, int query, bool exists) const {
    const TopTwo<Key> best = mergeLanes<1, kSide / 2>(state.best);
    if (exists && threadIndex() % kSide == 0)
      partials.at(query, static_cast<int>(blockIdx.y)) = best;
  }
  Partials partials;
};

struct SlabSink {
  struct State {};
  __device__ static void finish(const State& /*state*/, int /*query*/, bool /*exists*/) {}
  __device__ void take(State& /*state*/, int query, int train, float distance) const {
    distances(query - first, train) = distance;
  }
  View<float> distances;
  int first;
};

// A block takes 64 queries through its part of the train set, with 4 x 4 pairs to a thread.
template <typename Metric, typename Sink>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    distanceKernel(Problem problem, int firstQuery, int endQuery, Sink sink) {
  __shared__ __align__(16) Staged queries;
  __shared__ __align__(16) Staged trains;
  detail::awaitPreviousKernel();
  firstQuery += static_cast<int>(blockIdx.x) * kTile;
  endQuery = min(endQuery, problem.query.size());
  if (firstQuery >= endQuery) return;

  const int endTrain = problem.train.size();
  const int rowBytes = problem.query.rowBytes();
  const int myQuery = firstQuery + threadIndex() / kSide;
  typename Sink::State states[kPerThread];
  const TileRange tiles(divUp(endTrain, kTile));
  for (int tile = tiles.first; tile < tiles.end; ++tile) {
    typename Metric::Sum sums[kPerThread][kPerThread] = {};
    for (int byte = 0; byte < rowBytes; byte += 4 * kWords) {
      __syncthreads();
      if (tile == tiles.first || rowBytes > 4 * kWords) {
        stage(problem.query.rows, firstQuery, endQuery, rowBytes, byte, queries);
      }
      stage(problem.train.rows, tile * kTile, endTrain, rowBytes, byte, trains);
      __syncthreads();
      addWords<Metric>(queries, trains, min(kWords, divUp(rowBytes - byte, 4)), sums);
    }
#pragma unroll
    for (int pair = 0; pair < kPerThread * kPerThread; ++pair) {
      const int i = pair / kPerThread;
      const int j = pair % kPerThread;
      const int query = myQuery + i * kSide;
      const int train = tile * kTile + threadIndex() % kSide + j * kSide;
      if (query >= endQuery || train >= endTrain) continue;
      const auto sum = static_cast<float>(sums[i][j]);
      const float distance = problem.norm == Norm::L2 ? sqrtf(sum) : sum;
      sink.take(states[i], query, train, problem.mask.allows(query, train) ? distance : INFINITY);
    }
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    sink.finish(states[i], myQuery + i * kSide, myQuery + i * kSide < endQuery);
  }
}

// A thread per query.
__global__ void mergeKernel(Descriptors queries, TopTwoSink found, Table table) {
  detail::awaitPreviousKernel();
  const int query = static_cast<int>(blockIdx.x) * kThreads + threadIndex();
  if (query >= table.rows.rows) return;
  TopTwo<Key> best{kNoMatch, kNoMatch};
  if (query < queries.size()) {
    for (int split = 0; split < found.partials.splits; ++split)
      best.merge(found.partials.at(query, split));
  }
  table.write(query, best);
}

template <typename Sink>
auto kernelFor(const Problem& problem) {
  return withMetric(problem.norm, problem.query.isFloat,
                    [](auto metric) { return &distanceKernel<decltype(metric), Sink>; });
}

dim3 gridFor(const Problem& problem, int queries) {
  const int blocks = divUp(queries, kTile);
  return dim3(blocks,
              trainSplits(blocks, divUp(problem.train.rows.rows, kTile), kBlocksPerMultiprocessor));
}

template <typename Sink>
void measure(detail::Context& context, const Problem& problem, int first, int count,
             const Sink& sink) {
  detail::launch(kernelFor<Sink>(problem), {gridFor(problem, count), kThreads},
                 detail::cudaStreamOf(context), problem, first, first + count, sink);
}

}  // namespace

void findTwo(detail::Context& context, const Problem& problem, const Table& table) {
  const int queries = table.rows.rows;
  const int splits = static_cast<int>(gridFor(problem, queries).y);
  const detail::Buffer partials(context, sizeof(TopTwo<Key>) * queries * splits);
  const TopTwoSink sink{{partials.data<TopTwo<Key>>(), splits}};
  measure(context, problem, 0, queries, sink);
  detail::launch(mergeKernel, {dim3(divUp(queries, kThreads)), kThreads},
                 detail::cudaStreamOf(context), problem.query, sink, table);
}

void measureDistances(detail::Context& context, const Problem& problem, int first,
                      View<float> distances) {
  measure(context, problem, first, distances.rows, SlabSink{distances, first});
}

}  // namespace annex::match::cuda
