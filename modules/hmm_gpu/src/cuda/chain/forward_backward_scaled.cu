// Forward and backward for dense models, as scaled products on tensor cores.
//
// Rescaling the vector at each frame lets states of very low probability underflow. That is
// harmless since every transition is at least 2^-48, so that no such state can become important
// again. Only an impossible sequence is not settled.
//
// A block takes eight sequences of similar length. Each warp takes 32 states, and keeps their part
// of the transition matrix in registers. Lane 4 g + q has the states 4 g to 4 g + 3 of two
// sequences. For the tensor cores each float is split into a high and a low bfloat16 part.
#include <annex/detail/cuda/mma.cuh>

#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr auto kBFloat16 = detail::SplitType::BFloat16;
constexpr int kSequences = 8;
constexpr int kLargestPitch = 256;
constexpr auto kLeastTotal = static_cast<float>(kLeastScaledTransition / 4);

using Four = float[4];

// Packs the transition matrix as mma A operands, indexed
// [direction][step][tile][high, low][thread].
__global__ void packKernel(Chain chain, uint4* packed) {
  awaitPreviousKernel();
  const bool backward = blockIdx.y == 1;
  const auto tile = static_cast<int>(blockIdx.x);
  const int row = threadIndex() / 4 * 4 + tile % 2 * 2;
  const int col = tile / 2 * 16 + threadIndex() % 4 * 4;
  const auto at = [&](int r, int c) {
    if (r >= chain.states || c >= chain.states) return 0.0F;
    return static_cast<float>(
        chain.transitions[backward ? r * chain.states + c : c * chain.states + r]);
  };
  const auto pair = [&](int r, int c) {
    return detail::splitPair<kBFloat16>(at(r, c), at(r, c + 1));
  };
  const detail::SplitTile parts =
      tileOf(pair(row, col), pair(row + 1, col), pair(row, col + 2), pair(row + 1, col + 2));
  uint4* out = packed + (blockIdx.y * gridDim.x + tile) * 2 * chain.pitch + threadIndex();
  out[0] = parts.high;
  out[chain.pitch] = parts.low;
}

template <int Pitch>
struct Shared {
  static constexpr int kSteps = Pitch / 16;
  // The k-steps whose low parts stay in registers. The largest matrix would fill the register file,
  // so the rest of its low parts are kept in `lows`.
  static constexpr int kHeldSteps = Pitch == kLargestPitch ? 3 : kSteps;
  // The depth of the cp.async pipeline, in frames. Small models need a deeper one, since they have
  // fewer threads and shorter steps to hide the latency.
  static constexpr int kDepth = Pitch <= 64 ? 8 : 4;

  float4 densities[kDepth][2][Pitch];
  uint4 forward[kDepth][2][Pitch];
  float peaks[kDepth][2][Pitch];
  uint4 vectors[2][Pitch / 4 * kSequences];
  float4 sums[2][Pitch / kWarpSize][4];
  uint4 lows[2 * (kSteps - kHeldSteps) * Pitch + 1];
};

// Where the low parts that do not fit the registers are read from at every step. GPUs with less
// shared memory than Hopper leave them in global memory, and the caches serve them.
enum class Lows { InShared, InGlobal };

template <int Pitch>
constexpr size_t sharedBytesFor(Lows lows) {
  return lows == Lows::InShared ? sizeof(Shared<Pitch>) : offsetof(Shared<Pitch>, lows);
}

// Multiplies the block's eight vectors by the matrix.
template <int Pitch, Lows Place>
class Product {
  static constexpr int kSteps = Shared<Pitch>::kSteps;
  static constexpr int kHeldSteps = Shared<Pitch>::kHeldSteps;

 public:
  __device__ Product(const uint4* packed, Shared<Pitch>& shared)
      : packed_(packed), shared_(shared) {
#pragma unroll
    for (int tile = 0; tile < 2 * kSteps; ++tile) {
      highs_[tile] = packed[2 * tile * Pitch + threadIndex()];
      const uint4 low = packed[(2 * tile + 1) * Pitch + threadIndex()];
      if (tile < 2 * kHeldSteps) {
        lows_[tile] = low;
      } else if (Place == Lows::InShared) {
        shared.lows[(tile - 2 * kHeldSteps) * Pitch + threadIndex()] = low;
      }
    }
  }

  // Also reduces `sums` over all states, so that the product and the reduction share one barrier.
  __device__ void apply(const Four (&in)[2], Four& sums, Four (&out)[2]) {
    const int q = laneIndex() % 4;
    uint4* vectors = shared_.vectors[turn_];
    for (int e = 0; e < 2; ++e) {
      vectors[placeOf(threadIndex() / 4, 2 * q + e)] =
          detail::splitFour<kBFloat16>(in[e][0], in[e][1], in[e][2], in[e][3]);
    }
    for (float& sum : sums) {
      for (int lanes = 4; lanes < kWarpSize; lanes *= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, lanes);
    }
    if constexpr (Pitch == kWarpSize) {
      __syncwarp();
    } else {
      if (laneIndex() < 4)
        shared_.sums[turn_][warpIndex()][q] = {sums[0], sums[1], sums[2], sums[3]};
      __syncthreads();
      addWarps(sums);
    }
    // Three independent accumulators per tile keep the tensor cores busy.
    Four parts[2][3] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint4 x = vectors[placeOf(q, laneIndex() / 4) + 4 * kSequences * step];
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        const int tile = 2 * step + m;
        const uint4 low =
            step < kHeldSteps ? lows_[lesser(tile, 2 * kHeldSteps - 1)] : storedLow(tile);
        detail::multiplyAdd<kBFloat16>(parts[m][0], highs_[tile], uint2{x.x, x.y});
        detail::multiplyAdd<kBFloat16>(parts[m][1], highs_[tile], uint2{x.z, x.w});
        detail::multiplyAdd<kBFloat16>(parts[m][2], low, uint2{x.x, x.y});
      }
    }
    for (int i = 0; i < 8; ++i) {
      const Four(&part)[3] = parts[i / 4];
      out[i % 2][i / 2] = part[0][i % 4] + (part[1][i % 4] + part[2][i % 4]);
    }
    turn_ ^= 1;
  }

 private:
  __device__ uint4 storedLow(int tile) const {
    if constexpr (Place == Lows::InShared)
      return shared_.lows[(tile - 2 * kHeldSteps) * Pitch + threadIndex()];
    // __ldca keeps the compiler from hoisting this load out of the loop over frames, as there are
    // no registers to hold the values.
    const uint4* low = packed_ + (2 * tile + 1) * Pitch + threadIndex();
#ifdef __CUDA_ARCH__
    return __ldca(low);
#else
    return *low;
#endif
  }

  // A swizzled index into Shared::vectors, which avoids bank conflicts for writes and for reads.
  __device__ static int placeOf(int quad, int sequence) {
    return quad * kSequences + (sequence ^ (quad % 4 * 2 + quad % 2));
  }

  __device__ void addWarps(Four& sums) const {
    for (float& sum : sums) sum = 0;
#pragma unroll
    for (int warp = 0; warp < Pitch / kWarpSize; ++warp) {
      const float4 part = shared_.sums[turn_][warp][laneIndex() % 4];
      sums[0] += part.x;
      sums[1] += part.y;
      sums[2] += part.z;
      sums[3] += part.w;
    }
  }

  const uint4* packed_;
  Shared<Pitch>& shared_;
  uint4 highs_[2 * kSteps];
  uint4 lows_[2 * kHeldSteps];
  int turn_ = 0;
};

struct Job {
  Chain chain;
  const uint4* packed;
  Densities densities;
  Pieces pieces;
  Lattice lattice;
};

// Prefetches the coming frames of a thread's two sequences into shared memory. A sequence that has
// ended repeats its last frame.
template <int Pitch, bool Backward>
struct Feed {
  static constexpr int kDepth = Shared<Pitch>::kDepth;

  const Job& job;
  Shared<Pitch>& shared;
  int first[2];
  int length[2];
  int nextRow[2];
  int steps;

  __device__ Feed(const Job& work, Shared<Pitch>& memory) : job(work), shared(memory) {
    steps = job.pieces.list[blockIdx.x * kSequences].length;
    for (int e = 0; e < 2; ++e) {
      const bool exists = pieceOf(e) < job.pieces.wholeCount;
      const Piece piece = job.pieces.list[exists ? pieceOf(e) : 0];
      first[e] = piece.first;
      length[e] = exists ? piece.length : 0;
      nextRow[e] = static_cast<int>(job.densities.rowOf(frameAt(e, 0)));
    }
    for (int step = 0; step < kDepth - 1; ++step) request(step);
  }

  __device__ static int pieceOf(int e) {
    return static_cast<int>(blockIdx.x) * kSequences + laneIndex() % 4 * 2 + e;
  }
  __device__ int frameAt(int e, int step) const {
    return first[e] + greater(0, Backward ? length[e] - 1 - step : lesser(step, length[e] - 1));
  }
  // The thread's four states in an array with a word per frame and state.
  template <typename T>
  __device__ static T* quadIn(void* array, int frame) {
    return static_cast<T*>(array) + offsetOf(frame, Pitch / 4) + threadIndex() / 4;
  }

  __device__ void request(int step) {
    const int slot = step % kDepth;
    for (int e = 0; e < 2; ++e) {
      detail::copy16Async(&shared.densities[slot][e][threadIndex()],
                          quadIn<float4>(job.densities.values, nextRow[e]));
      detail::copy4Async(&shared.peaks[slot][e][threadIndex()], job.densities.peaks + nextRow[e]);
      if constexpr (Backward) {
        detail::copy16Async(&shared.forward[slot][e][threadIndex()],
                            quadIn<uint4>(job.lattice.forward, frameAt(e, step)));
      }
      nextRow[e] = static_cast<int>(job.densities.rowOf(frameAt(e, step + 1)));
    }
    detail::commitCopies();
  }

  // Prefetches a later frame. Call it after this step's shared-memory reads, which would otherwise
  // wait behind the cp.async copies.
  __device__ void requestAfter(int step) { request(step + kDepth - 1); }

  // out = in * density / peak
  __device__ void emit(int step, const Four (&in)[2], Four (&out)[2], float (&peaks)[2]) {
    detail::awaitCopies<kDepth - 2>();
    for (int e = 0; e < 2; ++e) {
      const float4 logs = shared.densities[step % kDepth][e][threadIndex()];
      peaks[e] = shared.peaks[step % kDepth][e][threadIndex()];
      const Four values = {logs.x, logs.y, logs.z, logs.w};
      for (int i = 0; i < 4; ++i) out[e][i] = in[e][i] * quickExp2(values[i] - peaks[e]);
    }
  }
};

__device__ float sumOf(const Four& x) { return (x[0] + x[1]) + (x[2] + x[3]); }

__device__ uint4 splitScaled(const Four& x, float scale) {
  return detail::splitFour<kBFloat16>(x[0] * scale, x[1] * scale, x[2] * scale, x[3] * scale);
}

// Computes the scores, and stores the normalised forward vectors as high and low parts.
template <int Pitch, Lows Place>
__global__ void __launch_bounds__(Pitch, 1) forwardKernel(const Job job) {
  awaitPreviousKernel();
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<Shared<Pitch>*>(memory);
  Feed<Pitch, false> feed(job, shared);
  Product<Pitch, Place> product(job.packed, shared);
  Four predicted[2];
  for (int i = 0; i < 4; ++i) {
    const int state = threadIndex() / 4 * 4 + i;
    predicted[0][i] = state < job.chain.states ? static_cast<float>(job.chain.start[state]) : 0;
    predicted[1][i] = predicted[0][i];
  }
  double scores[2] = {};
  bool sound[2] = {true, true};
  for (int step = 0; step < feed.steps; ++step) {
    Four alpha[2];
    float peaks[2];
    feed.emit(step, predicted, alpha, peaks);
    Four sums = {sumOf(alpha[0]), sumOf(alpha[1]), 0, 0};
    product.apply(alpha, sums, predicted);
    feed.requestAfter(step);
    for (int e = 0; e < 2; ++e) {
      const float scale = __fdividef(1, sums[e]);
      for (float& value : predicted[e]) value *= scale;
      if (step >= feed.length[e]) continue;
      sound[e] &= sums[e] >= kLeastTotal;
      scores[e] += quickLog2(sums[e]) + peaks[e];
      if (job.lattice.forward != nullptr) {
        *feed.template quadIn<uint4>(job.lattice.forward, feed.first[e] + step) =
            splitScaled(alpha[e], scale);
      }
    }
  }
  detail::awaitCopies<0>();
  for (int e = 0; e < 2; ++e) {
    if (threadIndex() >= 4 || feed.length[e] == 0) continue;
    job.pieces.settled[feed.pieceOf(e)] = sound[e];
    job.lattice.scores[feed.pieceOf(e)] = scores[e];
  }
}

// Stores the posteriors. It also stores, as high and low parts, the vector v of each frame for
// which forward[i] * transition[i][j] * v[j] is the posterior of the transition from i to j.
template <int Pitch, Lows Place>
__global__ void __launch_bounds__(Pitch, 1) backwardKernel(const Job job) {
  awaitPreviousKernel();
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<Shared<Pitch>*>(memory);
  Feed<Pitch, true> feed(job, shared);
  Product<Pitch, Place> product(job.packed + Pitch * Pitch / 4, shared);
  Four beta[2] = {{1, 1, 1, 1}, {1, 1, 1, 1}};
  Four later[2] = {};
  for (int step = 0; step < feed.steps; ++step) {
    Four emitted[2];
    Four joint[2];
    float peaks[2];
    feed.emit(step, beta, emitted, peaks);
    for (int e = 0; e < 2; ++e) {
      const uint4 parts = shared.forward[step % feed.kDepth][e][threadIndex()];
      for (int half = 0; half < 2; ++half) {
        const float2 high = detail::unpackPair<kBFloat16>(half == 0 ? parts.x : parts.y);
        const float2 low = detail::unpackPair<kBFloat16>(half == 0 ? parts.z : parts.w);
        joint[e][2 * half] = (high.x + low.x) * beta[e][2 * half];
        joint[e][2 * half + 1] = (high.y + low.y) * beta[e][2 * half + 1];
      }
    }
    Four sums = {sumOf(emitted[0]), sumOf(emitted[1]), sumOf(joint[0]), sumOf(joint[1])};
    product.apply(emitted, sums, beta);
    feed.requestAfter(step);
    for (int e = 0; e < 2; ++e) {
      if (step < feed.length[e]) {
        const int frame = feed.frameAt(e, step);
        const float share = __fdividef(1, sums[2 + e]);
        *feed.template quadIn<float4>(job.lattice.posteriors, frame) = {
            joint[e][0] * share, joint[e][1] * share, joint[e][2] * share, joint[e][3] * share};
        *feed.template quadIn<uint4>(job.lattice.backward, frame) = splitScaled(later[e], share);
      }
      const float scale = __fdividef(1, sums[e]);
      for (int i = 0; i < 4; ++i) {
        beta[e][i] *= scale;
        later[e][i] = emitted[e][i] * scale;
      }
    }
  }
  detail::awaitCopies<0>();
}

template <int Pitch, Lows Place>
void launchPasses(const Job& job, cudaStream_t stream) {
  const detail::LaunchShape shape{dim3(divUp(job.pieces.wholeCount, kSequences)), dim3(Pitch),
                                  sharedBytesFor<Pitch>(Place)};
  launch(forwardKernel<Pitch, Place>, shape, stream, job);
  if (job.lattice.forward != nullptr) launch(backwardKernel<Pitch, Place>, shape, stream, job);
}

template <typename Body>
auto withPitch(int pitch, Body body) {
  if (pitch == 32) return body(std::integral_constant<int, 32>{});
  if (pitch == 64) return body(std::integral_constant<int, 64>{});
  if (pitch == 128) return body(std::integral_constant<int, 128>{});
  return body(std::integral_constant<int, kLargestPitch>{});
}

}  // namespace

int scaledPitch(int states) {
  if (states > kLargestPitch || !detail::hasSplitProducts(packKernel)) return 0;
  int pitch = kWarpSize;
  while (pitch < states) pitch *= 2;
  const size_t bytes =
      withPitch(pitch, [](auto width) { return sharedBytesFor<width()>(Lows::InGlobal); });
  return bytes <= detail::sharedMemoryPerBlock() ? pitch : 0;
}

void packScaled(const Chain& chain, uint4* packed, cudaStream_t stream) {
  launch(packKernel, {dim3(chain.pitch / 8, 2), dim3(chain.pitch)}, stream, chain, packed);
}

void runScaled(const Trellis& trellis, const uint4* packed, cudaStream_t stream) {
  const Chain& chain = trellis.chain;
  const Job job{chain, packed, trellis.densities, trellis.pieces, trellis.lattice};
  if (chain.pitch == kLargestPitch &&
      sharedBytesFor<kLargestPitch>(Lows::InShared) > detail::sharedMemoryPerBlock())
    return launchPasses<kLargestPitch, Lows::InGlobal>(job, stream);
  withPitch(chain.pitch, [&](auto pitch) { launchPasses<pitch(), Lows::InShared>(job, stream); });
}

}  // namespace annex::hmm::cuda
