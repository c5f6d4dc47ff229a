// The products of queries and train rows with Hopper's wgmma, which has about twice the rate of
// mma.sync. This file is compiled for sm_90a alone. See packed.hpp.
#include <type_traits>

#include <cuda/ptx>

#include <annex/detail/cuda/async_copy.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/reductions.cuh"

namespace annex::match::cuda {
namespace {

using detail::sharedAddress;

constexpr int kThreads = kProductWarps * detail::kWarpSize;
constexpr int kStages = 4;
constexpr unsigned kChunkBytes = kChunkWords * sizeof(uint4);
constexpr unsigned kTermBytes = kTileRows * sizeof(int);

// An mbarrier. Its phases alternate, and a wait names the parity of the phase that must be over.
class Barrier {
 public:
  __device__ void init(unsigned arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(sharedAddress(this)), "r"(arrivals)
                 : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(sharedAddress(this)) : "memory");
  }
  // The phase then also lasts until copies of that many bytes have landed.
  __device__ void arriveExpecting(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(sharedAddress(this)),
                 "r"(bytes)
                 : "memory");
  }
  __device__ void copy(void* shared, const void* global, unsigned bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(sharedAddress(shared)),
        "l"(global), "r"(bytes), "r"(sharedAddress(this))
        : "memory");
  }
  __device__ void wait(unsigned parity) {
    asm volatile(
        "{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; @!over bra "
        "AGAIN; }" ::"r"(sharedAddress(this)),
        "r"(parity)
        : "memory");
  }

 private:
  [[maybe_unused]] uint64_t state_;
};

// Chunks of the train set pass through a ring of stages. Up to four chunks of the block's queries
// stay for good; wider queries pass through the ring too.
struct Shared {
  uint4 train[kStages][kChunkWords];
  int terms[kStages][kTileRows];
  Barrier filled[kStages];
  Barrier emptied[kStages];
  Task task;
  alignas(128) uint4 queries[kStages][2][kChunkWords];  // only as many as are used
};

// wgmma's description of a matrix without swizzling: its address, the bytes from one piece to the
// next, and those from eight rows to the next eight, all in units of 16.
__device__ __forceinline__ uint64_t describe(const uint4* matrix) {
  return uint64_t{8} << 32 | uint64_t{kTileRows} << 16 | (sharedAddress(matrix) >> 4 & 0x3fff);
}

#define ANNEX_FOUR(i) "+r"(w[i]), "+r"(w[(i) + 1]), "+r"(w[(i) + 2]), "+r"(w[(i) + 3])
#define ANNEX_SIXTEEN(i) \
  ANNEX_FOUR(i), ANNEX_FOUR((i) + 4), ANNEX_FOUR((i) + 8), ANNEX_FOUR((i) + 12)
// Operand 64 says whether to add to the earlier products, and the caller's inputs follow it.
#define ANNEX_WGMMA(shape, operands, ...)                                                         \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %64, 0; wgmma.mma_async.sync.aligned." shape \
               " {"                                                                               \
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "           \
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
               "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
               "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"   \
               "}, " operands "; }"                                                               \
               : ANNEX_SIXTEEN(0), ANNEX_SIXTEEN(16), ANNEX_SIXTEEN(32), ANNEX_SIXTEEN(48)        \
               : "r"(adds ? 1 : 0), __VA_ARGS__)

// A warpgroup's 64 queries, read from shared memory. multiply() makes their products with two
// pieces of a tile, and adds them to the earlier ones if `adds`.
template <bool IsFloat>
struct SharedQueries {
  __device__ void multiply(Products& products, int piece, uint64_t train, bool adds) const {
    unsigned (&w)[64] = products.words;
    const uint64_t queries = describe(chunk) + piece * kTileRows;
    if constexpr (IsFloat) {  // NOLINT(bugprone-branch-clone): it does not read the assembly.
      ANNEX_WGMMA("m64n128k16.f32.f16.f16", "%65, %66, adds, 1, 1, 0, 0", "l"(queries), "l"(train));
    } else {
      ANNEX_WGMMA("m64n128k32.s32.u8.u8", "%65, %66, adds", "l"(queries), "l"(train));
    }
  }

  const uint4* chunk;
};

// The same for queries of one chunk, held in registers to save a third of the shared-memory reads.
struct RegisterQueries {
  __device__ void load(const uint4* chunk) {
    const auto* first = reinterpret_cast<const unsigned*>(chunk + detail::warpIndex() % 4 * 16);
#pragma unroll
    for (int i = 0; i < 2 * kChunkPieces; ++i)
      words[i] = first[(i / 2 * kTileRows + i % 2 * 8) * 4 + detail::laneIndex()];
  }

  __device__ void multiply(Products& products, int piece, uint64_t train, bool adds) const {
    unsigned (&w)[64] = products.words;
    const int i = 2 * piece;
    ANNEX_WGMMA("m64n128k32.s32.u8.u8", "{%65, %66, %67, %68}, %69, adds", "r"(words[i]),
                "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3]), "l"(train));
  }

  unsigned words[2 * kChunkPieces];
};

#undef ANNEX_WGMMA
#undef ANNEX_SIXTEEN
#undef ANNEX_FOUR

template <typename Queries>
__device__ __forceinline__ void multiplyChunk(Products& products, const Queries& queries,
                                              const uint4* train, bool adds) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int piece = 0; piece < kChunkPieces; piece += 2)
    queries.multiply(products, piece, describe(train) + piece * kTileRows, adds || piece > 0);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  // Keeps the compiler from reading the products before the wait.
#pragma unroll
  for (unsigned& word : products.words) asm volatile("" : "+r"(word)::"memory");
}

// Starts the copies for one step, which is one chunk of one tile, once its stage is free.
__device__ __forceinline__ void feed(const Task& task, const TileRange& tiles, int chunks,
                                     unsigned step, Shared& shared) {
  const int tile = tiles.first + static_cast<int>(step / chunks);
  const auto chunk = static_cast<int>(step % chunks);
  if (tile >= tiles.end) return;
  const unsigned stage = step % kStages;
  if (step >= kStages) shared.emptied[stage].wait((step / kStages + 1) % 2);
  const bool withQueries = chunks > kStages || tile == tiles.first;
  Barrier& filled = shared.filled[stage];
  filled.arriveExpecting((withQueries ? 3 : 1) * kChunkBytes + kTermBytes);
  filled.copy(shared.train[stage], task.train.chunkOf(tile, chunk), kChunkBytes);
  filled.copy(shared.terms[stage], task.train.terms + detail::offsetOf(tile, kTileRows),
              kTermBytes);
  const int queryTile = task.firstQuery / kTileRows + 2 * static_cast<int>(blockIdx.x);
  for (int half = 0; half < 2 && withQueries; ++half)
    filled.copy(shared.queries[stage][half], task.query.chunkOf(queryTile + half, chunk),
                kChunkBytes);
}

// Four warpgroups take 64 queries each. The warps feed the ring in turn, since one more warp for
// that would cut the registers of all from 128 to 96.
template <typename Reduction>
__global__ void __launch_bounds__(kThreads, 1)
    wgmmaKernel(const __grid_constant__ Method method, const __grid_constant__ Tasks tasks) {
  constexpr bool kIsShort = std::is_same_v<Reduction, TwoBestGroups>;
  extern __shared__ __align__(128) uint4 memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x < kStages) {
    shared.filled[threadIdx.x].init(1);
    shared.emptied[threadIdx.x].init(kThreads);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  detail::admitNextKernel();
  // No kernel writes the tasks, so they can be read while the previous one runs.
  if (threadIdx.x == detail::kWarpSize) shared.task = tasks[blockIdx.z];
  __syncthreads();
  detail::awaitPreviousKernel();
  const Task& task = shared.task;
  if (!hasWork(method, task)) return;
  const TileRange tiles(divUp(task.train.source.size(), kTileRows));
  // The shuffle tells the compiler that a warp takes one branch, which wgmma needs.
  const int warp = __shfl_sync(detail::kAllLanes, detail::warpIndex(), 0);
  const int chunks = kIsShort ? 1 : task.query.chunks;
  const auto feedInTurn = [&](unsigned step) {
    if (step % kProductWarps == warp && detail::laneIndex() == 0)
      feed(task, tiles, chunks, step, shared);
    __syncwarp();
  };
  const auto queriesAt = [&](unsigned place) {
    return shared.queries[place][warp / 8] + warp / 4 % 2 * 64;
  };
  if (warp < kStages - 1) feedInTurn(warp);

  Reduction reduction(task);
  Products products{};
  [[maybe_unused]] RegisterQueries held{};
  if (kIsShort && tiles.first < tiles.end) {
    shared.filled[0].wait(0);
    held.load(queriesAt(0));
  }
  unsigned step = 0;
  for (int tile = tiles.first; tile < tiles.end; ++tile) {
    for (int chunk = 0; chunk < chunks; ++chunk, ++step) {
      const unsigned stage = step % kStages;
      shared.filled[stage].wait(step / kStages % 2);
      if constexpr (kIsShort) {
        multiplyChunk(products, held, shared.train[stage], false);
      } else {
        const SharedQueries<Reduction::kIsFloat> queries{
            queriesAt(chunks <= kStages ? chunk : stage)};
        multiplyChunk(products, queries, shared.train[stage], chunk > 0);
      }
      if (chunk + 1 == chunks)
        reduction.take(products, shared.terms[stage], tile, tile + 1 == tiles.end);
      shared.emptied[stage].arrive();
      feedInTurn(step + kStages - 1);
    }
  }
  reduction.finish();
}

}  // namespace

size_t wgmmaSharedBytes(int chunks) {
  return offsetof(Shared, queries) + lesser(chunks, kStages) * sizeof(Shared::queries[0]);
}

void multiplyWithWgmma(const Method& method, const Tasks& tasks, int chunks, dim3 grid,
                       cudaStream_t stream) {
  const auto kernel = withReduction(method.encoding, [](auto* type) {
    return &wgmmaKernel<std::remove_pointer_t<decltype(type)>>;
  });
  detail::launch(kernel, {grid, kThreads, wgmmaSharedBytes(chunks)}, stream, method, tasks);
}

}  // namespace annex::match::cuda
