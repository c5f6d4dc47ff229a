// Log-densities and moments by the functions that the CPU uses, a thread per frame and component.
#include "cuda/emissions/shares.cuh"

namespace annex::hmm::cuda {
namespace {

// A thread's doubles in global memory, interleaved with those of its neighbours.
struct Strided {
  double* first;
  size_t stride;

  ANNEX_HD double& operator[](size_t i) const { return first[i * stride]; }
};

size_t workBytesOf(const DirectComponents& model) {
  return sizeof(double) * model.all.workFor(model.mostMissing);
}

struct DensitiesJob {
  DirectComponents model;
  View<const float> frames;
  Densities out;
  float* terms;
  int lanes;
  size_t threads;  // that have work space
  double* work;
};

// Writes a lane's log-densities plus `shift`, and returns the highest term without it.
__device__ double evaluateFrame(const DensitiesJob& job, int frame, double shift, float& peak) {
  const DirectComponents& model = job.model;
  const float* x = job.frames.row(frame);
  const int missing = countMissing(x, model.all.dims);
  const int components = model.states * model.mixtures;
  double highest = kNever;
  peak = -INFINITY;
  for (int state = threadIndex() % job.lanes; state < job.out.pitch; state += job.lanes) {
    RunningLogSum sum;
    const int end = lesser((state + 1) * model.mixtures, components);
    for (int c = state * model.mixtures; c < end; ++c) {
      const Strided work{job.work + globalIndex(), job.threads};
      const double term =
          missing > model.mostMissing ? kNever : kLog2E * termOf(model.all, c, x, missing, work);
      highest = fmax(highest, term);
      const float value = term == kNever ? -INFINITY : narrowedLog(term + shift);
      sum.add(value);
      if (job.terms != nullptr) job.terms[offsetOf(frame, components) + c] = value;
    }
    peak = fmaxf(peak, job.out.values[offsetOf(frame, job.out.pitch) + state] = sum.value());
  }
  return highest;
}

// `lanes` lanes per frame.
__global__ void __launch_bounds__(kThreads) densitiesKernel(const DensitiesJob job) {
  awaitPreviousKernel();
  if (globalIndex() >= job.threads) return;
  const unsigned team = kAllLanes >> (kWarpSize - job.lanes) << laneIndex() / job.lanes * job.lanes;
  const auto ofTeam = [&](auto value) {
    for (int other = 1; other < job.lanes; other *= 2)
      value = greater(value, __shfl_xor_sync(team, value, other));
    return value;
  };
  for (size_t index = globalIndex(); index < offsetOf(job.frames.rows, job.lanes);
       index += job.threads) {
    const auto frame = static_cast<int>(index / job.lanes);
    const uint8_t* marks = job.model.marks;
    if (marks != nullptr && marks[frame] == 0) continue;
    // An earlier kernel may have overwritten the offset of a marked frame. A Gaussian's is 0.
    const double usual = (marks != nullptr ? 0 : job.out.offsets[frame]) - job.out.level;
    double shift = usual;
    float peak = 0;
#pragma unroll 1
    for (int attempt = 0; attempt < 2; ++attempt) {
      const double highest = ofTeam(evaluateFrame(job, frame, shift, peak));
      if (highest == kNever || fabs(highest + shift) <= kFarthestPeak) break;
      shift = -highest;
    }
    peak = ofTeam(peak);
    __syncwarp(team);
    if (threadIndex() % job.lanes > 0) continue;
    job.out.peaks[frame] = peak;
    job.out.offsets[frame] = usual - shift;
  }
}

struct MomentsJob {
  DirectComponents model;
  View<const float> frames;
  Shares shares;
  size_t threads;
  double* work;
};

// The first frame from `frame` on that `marks` has, or `end`. Without marks every frame is taken.
__device__ int nextTaken(const uint8_t* marks, int frame, int end) {
  constexpr int kAtOnce = 4 * sizeof(uint4);
  if (marks == nullptr) return frame;
  const auto areClear = [&] {
    unsigned any = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 words = reinterpret_cast<const uint4*>(marks + frame)[i];
      any |= words.x | words.y | words.z | words.w;
    }
    return any == 0;
  };
  while (frame < end && marks[frame] == 0)
    frame += frame % kAtOnce == 0 && end - frame >= kAtOnce && areClear() ? kAtOnce : 1;
  return frame;
}

// A thread takes one component in one slab at a time, and goes straight to the frames that have a
// share in it. So the lanes of a warp stay together even if each frame belongs to one component.
__global__ void __launch_bounds__(kThreads)
    momentsKernel(const MomentsJob job, Slabs slabs, double* partials) {
  awaitPreviousKernel();
  if (globalIndex() >= job.threads) return;
  const DirectComponents& model = job.model;
  const int components = model.states * model.mixtures;
  const auto stride = static_cast<size_t>(components);
  for (size_t index = globalIndex(); index < slabs.count * stride; index += job.threads) {
    const auto slab = static_cast<int>(index / stride);
    const auto c = static_cast<int>(index % stride);
    const Strided totals{partials + offsetOf(slab, model.totalsPerComponent()) * stride + c,
                         stride};
    for (int i = 0; i < model.totalsPerComponent(); ++i) totals[i] = 0;
    const int end = slabs.endOf(slab);
    for (int frame = slabs.beginOf(slab); frame < end; ++frame) {
      float share = 0;
      for (; (frame = nextTaken(model.marks, frame, end)) < end; ++frame) {
        share = shareOf(job.shares, frame, c, model.mixtures, components);
        if (share >= static_cast<float>(kNegligibleShare)) break;
      }
      if (frame == end) break;
      const float* x = job.frames.row(frame);
      const int missing = countMissing(x, model.all.dims);
      if (missing > model.mostMissing) continue;
      totals[0] += share;
      addMoments(model.all, c, x, missing, share, Strided{job.work + globalIndex(), job.threads},
                 Strided{&totals[1], stride}, Strided{&totals[1 + model.all.dims], stride});
    }
  }
}

// As many as are wanted, or the whole warps for which `bytes` have work space.
size_t threadsWithWork(const DirectComponents& model, size_t bytes, size_t wanted) {
  return workBytesOf(model) == 0
             ? wanted
             : lesser(wanted, bytes / workBytesOf(model) / kWarpSize * kWarpSize);
}

}  // namespace

size_t leastScratch(const DirectComponents& model) {
  return 2 * greater(kWarpSize * workBytesOf(model),
                     sizeof(double) * model.states * model.mixtures * model.totalsPerComponent());
}

void evaluate(const DirectComponents& model, View<const float> frames, const Densities& out,
              float* terms, Scratch scratch, cudaStream_t stream) {
  const int lanes = lanesFor(model.states);
  const size_t threads = threadsWithWork(model, scratch.bytes, offsetOf(frames.rows, lanes));
  launch(
      densitiesKernel, threadsFor(threads), stream,
      DensitiesJob{model, frames, out, terms, lanes, threads, static_cast<double*>(scratch.data)});
}

void addMoments(const DirectComponents& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream) {
  const int components = model.states * model.mixtures;
  const size_t half = scratch.bytes / 2 / sizeof(double);
  double* work = static_cast<double*>(scratch.data) + half;
  sumInSlabs<double>(
      frames.rows, slabsFor(components), kAnyLength,
      offsetOf(components, model.totalsPerComponent()), {scratch.data, half * sizeof(double)},
      totals, stream, [&](const Slabs& slabs, double* partials) {
        const size_t threads =
            threadsWithWork(model, half * sizeof(double), offsetOf(slabs.count, components));
        launch(momentsKernel, threadsFor(threads), stream,
               MomentsJob{model, frames, shares, threads, work}, slabs, partials);
      });
}

}  // namespace annex::hmm::cuda
