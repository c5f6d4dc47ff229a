// The backward pass of a narrow chain; see Chain::isNarrow(). The terms that a state sums in a
// backward step are proportional to the posteriors of its outgoing transitions. So this one kernel
// writes the state posteriors and accumulates the transition counts, and stores no backward
// vectors.
#include "cuda/chain/sweep.cuh"

namespace annex::hmm::cuda {
namespace {

// Steps between normalisations, so that rounding cannot build up.
constexpr int kStretch = 64;

// Reduces `value` over each team. All threads of the block must call it.
template <typename T, typename Combine>
__device__ T ofTeam(T value, int teamSize, Combine combine) {
  __shared__ T ofWarps[kLargestTeam / kWarpSize];
  for (int other = 1; other < lesser(teamSize, kWarpSize); other *= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, other));
  if (teamSize <= kWarpSize) return value;
  if (laneIndex() == 0) ofWarps[warpIndex()] = value;
  __syncthreads();
  value = ofWarps[0];
  for (int warp = 1; warp < teamSize / kWarpSize; ++warp) value = combine(value, ofWarps[warp]);
  return value;
}

// The log-sum-exp of `joint` over the team. For a sequence that is impossible or below
// kLeastExactScore it is +inf, which makes all its posteriors and counts 0.
__device__ double logTotal(double joint, int teamSize) {
  const double peak =
      ofTeam(greater(joint, -DBL_MAX), teamSize, [](double a, double b) { return greater(a, b); });
  const float sum = ofTeam(quickExp2(static_cast<float>(joint - peak)), teamSize,
                           [](float a, float b) { return a + b; });
  return sum > 0 && peak + quickLog2(sum) >= kLeastExactScore ? peak + quickLog2(sum) : HUGE_VAL;
}

// A team per piece, and a thread per state.
template <int Width>
__global__ void __launch_bounds__(kLargestTeam) smoothKernel(const SweepJob all) {
  awaitPreviousKernel();
  const SweepJob job = all.ofMember();
  constexpr int kAhead = 6;
  extern __shared__ double vectors[];
  const int states = job.chain.states;
  const int pitch = job.chain.pitch;
  const int teams = static_cast<int>(blockDim.x) / job.teamSize;
  const int team = threadIndex() / job.teamSize;
  const int state = threadIndex() % job.teamSize;
  const SweepRange<false> run(job, static_cast<int>(blockIdx.x) * teams + team);
  const int steps = detail::warpMax(run.piece.length);
  if (steps == 0) return;
  const int length = state < states ? run.piece.length : 0;
  const bool precedesPadding = state + 1 == states && job.padding() > 0;  // which is one place here
  const Stepper<Width, false> edges(job.chain.outOf, states, state);
  double* later = vectors + team * states;
  double* current = later + teams * states;
  if (length > 0) later[state] = run.closing(state);
  double totals[Width] = {};
  float counts[Width] = {};
  double total = 0;
  int frame = run.piece.first + length - 1;
  size_t place = offsetOf(frame, pitch) + state;
  for (int step = 0; step < steps; ++step, --frame, place -= pitch) {
    __syncthreads();
    double joint = kNever;
    float powers[Width] = {};
    float sum = 0;
    if (step < length) {
      const double forward = job.lattice.forward[place];
      const float density = job.densities.at(frame)[state];
      if (step + kAhead < length) {
        prefetch(job.lattice.forward + place - offsetOf(kAhead, pitch));
        if (job.densities.symbols == nullptr) prefetch(job.densities.at(frame - kAhead) + state);
      }
      double peak = -DBL_MAX;
      for (int k = 0; k < Width; ++k) peak = greater(peak, edges.term(later, k));
      for (int k = 0; k < Width; ++k)
        sum += powers[k] = quickExp2(static_cast<float>(edges.term(later, k) - peak));
      const double backward = peak + quickLog2(sum);
      current[state] = backward + density;
      joint = forward + backward;
    }
    if (step % kStretch == 0) {
      total = logTotal(joint, job.teamSize);
      for (int k = 0; k < Width; ++k) {
        totals[k] += counts[k];
        counts[k] = 0;
      }
    }
    if (step >= length) continue;
    const float posterior = quickExp2(static_cast<float>(joint - total));
    job.lattice.posteriors[place] = fminf(posterior, 1);
    if (precedesPadding) job.lattice.posteriors[place + 1] = 0;
    const float share = step > 0 || run.piece.after > 0 ? __fdividef(posterior, fmaxf(sum, 1)) : 0;
    for (int k = 0; k < Width; ++k) counts[k] += share * powers[k];
    double* written = current;
    current = later;
    later = written;
  }
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    if (length > 1 && k < job.chain.outOf.width)
      countsOf(run.piece, job.chain,
               job.lattice)[(blockIdx.z * job.chain.outOf.width + k) * states + state] =
          static_cast<float>(totals[k] + counts[k]);
  }
}

}  // namespace

void smooth(const SweepJob& job, cudaStream_t stream) {
  const int width = job.chain.outOf.width;
  launch(width > 4   ? smoothKernel<8>
         : width > 2 ? smoothKernel<4>
                     : smoothKernel<2>,
         sweepShape(job, job.pieces.count), stream, job);
}

}  // namespace annex::hmm::cuda
