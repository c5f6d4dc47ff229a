// Gaussians' moments in float, for GPUs whose doubles are slow. They are taken about each
// component's own mean, and over short slabs.
#include "cuda/emissions/shares.cuh"

namespace annex::hmm::cuda {
namespace {

using Form = FloatGaussians::Form;
using Eight = float[FloatGaussians::kTile];

constexpr int kEight = FloatGaussians::kTile;
constexpr int kStagedFrames = 32;

struct Job {
  FloatGaussians model;
  View<const float> frames;
  Shares shares;
  int tiles;  // of a component
  int lanes;  // the components of a block
};

// One component's means in eight neighbouring dimensions.
struct Means {
  int first;
  float2 values[kEight];

  __device__ Means(const FloatGaussians& model, int component, int firstDim) : first(firstDim) {
#pragma unroll
    for (int i = 0; i < kEight; ++i)
      values[i] = model.means[offsetOf(component, model.dims) + lesser(first + i, model.dims - 1)];
  }

  __device__ void measure(const float* frame, Eight& distances) const {
    const float4 a = reinterpret_cast<const float4*>(frame + first)[0];
    const float4 b = reinterpret_cast<const float4*>(frame + first)[1];
    const Eight x = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
    for (int i = 0; i < kEight; ++i) distances[i] = FloatGaussians::distanceOf(x[i], values[i]);
  }
};

// The sums of one component in eight dimensions or, with full covariance, in eight by eight of the
// lower triangle.
template <Form Kind>
struct Tile {
  static constexpr int kColumns = Kind == Form::Full ? kEight : 1;

  Means down;
  Means across;
  float count = 0;
  Eight sums = {};
  float squares[kEight][kColumns] = {};
  Eight gaps = {};

  __device__ __forceinline__ void add(const float* frame, float share) {
    Eight own;
    Eight others;
    down.measure(frame, own);
    if constexpr (Kind == Form::Full) across.measure(frame, others);
    count += share;
#pragma unroll
    for (int i = 0; i < kEight; ++i) {
      if (Kind == Form::DiagonalWithGaps && isMissing(own[i])) {
        own[i] = 0;
        gaps[i] += share;
      }
      const float weighted = share * own[i];
      sums[i] += weighted;
#pragma unroll
      for (int j = 0; j < kColumns; ++j)
        squares[i][j] = fmaf(weighted, Kind == Form::Full ? others[j] : own[i], squares[i][j]);
    }
  }

  // `partials` is laid out like the totals.
  __device__ __forceinline__ void store(const FloatGaussians& model, int c, float* partials) const {
    const int dims = model.dims;
    const auto total = [&](int i) -> float& {
      return partials[offsetOf(i, model.components()) + c];
    };
    if (down.first == 0) total(0) = count;
#pragma unroll
    for (int i = 0; i < kEight; ++i) {
      const int d = down.first + i;
      if (d >= dims) break;
      if (across.first == 0) total(1 + d) = sums[i];
      if constexpr (Kind == Form::Full) {
#pragma unroll
        for (int j = 0; j < kEight; ++j) {
          const int e = across.first + j;
          if (e <= d) total(1 + dims * (1 + d) + e) = total(1 + dims * (1 + e) + d) = squares[i][j];
        }
      } else {
        // A missing value is expected at the mean, with the component's variance.
        const float scale = model.axes[model.axisOf(c, d)].y;
        total(1 + dims + d) =
            fmaf(gaps[i], static_cast<float>(kLog2E / 2) / (scale * scale), squares[i][0]);
      }
    }
  }
};

// A thread per component and tile. blockIdx.x chooses the components, y the tiles and z the slab. A
// block reads the frames and their shares through shared memory.
template <Form Kind>
__global__ void __launch_bounds__(kThreads, Kind == Form::Full ? 2 : 3)
    momentsKernel(const Job job, Slabs slabs, float* partials) {
  awaitPreviousKernel();
  extern __shared__ float4 staged[];
  __shared__ float shares[kStagedFrames][kWarpSize];
  const FloatGaussians& model = job.model;
  auto* values = reinterpret_cast<float*>(staged);
  const int pitch = detail::roundUp(model.dims, kEight);
  const auto threads = static_cast<int>(blockDim.x);
  const auto slab = static_cast<int>(blockIdx.z);
  const int lane = threadIndex() % job.lanes;
  const int wanted = static_cast<int>(blockIdx.x) * job.lanes + lane;
  const int c = lesser(wanted, model.components() - 1);
  int row = (static_cast<int>(blockIdx.y) * threads + threadIndex()) / job.lanes;
  const bool exists = wanted == c && row < job.tiles;
  int col = 0;
  if constexpr (Kind == Form::Full) {
    for (col = row, row = 0; col > row;) col -= ++row;
  }
  Tile<Kind> tile{{model, c, kEight * row}, {model, c, kEight * col}};

  for (int first = slabs.beginOf(slab); first < slabs.endOf(slab); first += kStagedFrames) {
    const int frames = lesser(kStagedFrames, slabs.endOf(slab) - first);
    __syncthreads();
#pragma unroll 4
    for (int i = threadIndex(); i < frames * pitch; i += threads)
      values[i] = job.frames(first + i / pitch, lesser(i % pitch, model.dims - 1));
#pragma unroll 4
    for (int i = threadIndex() / job.lanes; i < frames; i += threads / job.lanes)
      shares[i][lane] = shareOf(job.shares, first + i, c, model.mixtures, model.components());
    __syncthreads();
    for (int i = 0; exists && i < frames; ++i) {
      if (shares[i][lane] >= static_cast<float>(kNegligibleShare))
        tile.add(values + i * pitch, shares[i][lane]);
    }
  }
  if (exists)
    tile.store(model, c,
               partials + offsetOf(slab, model.totalsPerComponent()) * model.components());
}

}  // namespace

void addMoments(const FloatGaussians& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream) {
  constexpr int kLongestSlab = 512;
  const int groups = divUp(model.dims, kEight);
  const Job job{model, frames, shares,
                model.form == Form::Full ? groups * (groups + 1) / 2 : groups,
                lanesFor(model.components())};
  const int threads = lesser(detail::roundUp(job.tiles * job.lanes, kWarpSize), kThreads);
  const dim3 perSlab(divUp(model.components(), job.lanes), divUp(job.tiles * job.lanes, threads));
  const auto kernel = model.form == Form::Full               ? momentsKernel<Form::Full>
                      : model.form == Form::DiagonalWithGaps ? momentsKernel<Form::DiagonalWithGaps>
                                                             : momentsKernel<Form::Diagonal>;
  sumInSlabs<float>(frames.rows, slabsFor(size_t{perSlab.x} * perSlab.y * threads), kLongestSlab,
                    offsetOf(model.components(), model.totalsPerComponent()), scratch, totals,
                    stream, [&](const Slabs& slabs, float* partials) {
                      launch(kernel,
                             {dim3(perSlab.x, perSlab.y, slabs.count), dim3(threads),
                              sizeof(float) * kStagedFrames * kEight * groups},
                             stream, job, slabs, partials);
                    });
}

}  // namespace annex::hmm::cuda
