// Viterbi's sweep for a few long pieces, where the time of one step counts and not their total. It
// gives the vectors of viterbi_dense.cu, but reads only the rows of the transition matrix that can
// win. Staying in a state, and coming from the best one, give every state a lower bound. A state
// whose likeliest way out stays below the least of those bounds is skipped, and in a sticky chain
// nearly all do.
#include "cuda/chain/lockstep.cuh"
#include "cuda/chain/wide.cuh"

namespace annex::hmm::cuda {
namespace {

// A lane's share of a vector: four neighbouring states out of every 128.
template <int Quads>
struct Share {
  static constexpr int kCount = 4 * Quads;
  float values[kCount];

  __device__ static int stateOf(int i) { return 4 * (i / 4 * kWarpSize + laneIndex()) + i % 4; }

  __device__ static Share read(const float* row, int pitch) {
    Share share;
#pragma unroll
    for (int q = 0; q < Quads; ++q) {
      Quad<float> quad{{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
      if (stateOf(4 * q) < pitch) quad = *quadsOf<float>(row + stateOf(4 * q));
      for (int k = 0; k < 4; ++k) share[4 * q + k] = quad[k];
    }
    return share;
  }

  __device__ void write(float* row, int pitch) const {
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      if (stateOf(i) < pitch)
        *quadsOf<float>(row +
                        stateOf(i)) = {{values[i], values[i + 1], values[i + 2], values[i + 3]}};
    }
  }

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

struct Source {
  int state;
  float value;
};

template <int Quads>
class Predictor {
  using Vector = Share<Quads>;

 public:
  // `logs` is [from][to], and then [to][from].
  __device__ Predictor(const Chain& chain, const float* logs, Source* sources)
      : states_(chain.states), pitch_(chain.pitch), logs_(logs), sources_(sources) {
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i) stay_[i] = leave_[i] = -INFINITY;
#pragma unroll 4
    for (int to = 0; to < states_; ++to) {
      const Vector into = Vector::read(logs + offsetOf(pitch_ + to, pitch_), pitch_);
#pragma unroll
      for (int i = 0; i < Vector::kCount; ++i) {
        const bool stays = Vector::stateOf(i) == to;
        stay_[i] = stays ? into[i] : stay_[i];
        leave_[i] = stays ? leave_[i] : fmaxf(leave_[i], into[i]);
      }
    }
  }

  // The highest value in `from` is 0.
  __device__ Vector operator()(const Vector& from) const {
    int own = -1;
    Vector next;
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i) {
      own = from[i] == 0 ? Vector::stateOf(i) : own;
      next[i] = from[i] + stay_[i];
    }
    const unsigned owners = __ballot_sync(kAllLanes, own >= 0);
    if (owners == 0) return next;
    const int best = __shfl_sync(kAllLanes, own, __ffs(static_cast<int>(owners)) - 1);
    comeFrom({best, 0}, next);

    float bound = INFINITY;
    float highest = -INFINITY;
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i) {
      if (Vector::stateOf(i) < states_) bound = fminf(bound, next[i]);
      if (Vector::stateOf(i) != best) highest = fmaxf(highest, from[i] + leave_[i]);
    }
    bound = -detail::warpMax(-bound);
    if (!__any_sync(kAllLanes, highest > bound)) return next;
    int count = 0;
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i) {
      const bool canWin = from[i] + leave_[i] > bound;
      const unsigned votes = __ballot_sync(kAllLanes, canWin);
      if (canWin) sources_[count + detail::votesBefore(votes)] = {Vector::stateOf(i), from[i]};
      count += __popc(votes);
    }
    __syncwarp();
#pragma unroll 8
    for (int i = 0; i < count; ++i) comeFrom(sources_[i], next);
    __syncwarp();
    return next;
  }

 private:
  __device__ void comeFrom(Source source, Vector& next) const {
    const Vector row = Vector::read(logs_ + source.state * pitch_, pitch_);
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i) next[i] = fmaxf(next[i], source.value + row[i]);
  }

  int states_;
  int pitch_;
  const float* logs_;
  Source* sources_;
  Vector stay_;
  Vector leave_;  // the highest of each state's other transitions
};

template <int Quads>
__global__ void __launch_bounds__(kWarpSize)
    prunedKernel(const Trellis trellis, const float* logs, float* vectors) {
  awaitPreviousKernel();
  using Vector = Share<Quads>;
  constexpr int kAhead = 16;
  __shared__ Source sources[kWarpSize * Vector::kCount];
  const Chain& chain = trellis.chain;
  const Predictor<Quads> predict(chain, logs, sources);
  const auto index = static_cast<int>(blockIdx.x);
  Track track(trellis, index, false);
  track.advance();
  Vector vector;
#pragma unroll
  for (int i = 0; i < Vector::kCount; ++i) {
    const int state = Vector::stateOf(i);
    vector[i] = state >= chain.states ? -INFINITY
                : track.opens()       ? static_cast<float>(log2(chain.start[state]))
                                      : 0;
  }
  double score = 0;
  for (;; track.advance()) {
    // These loads go first, so that the prediction hides them.
    const Vector densities = Vector::read(track.densities(), chain.pitch);
    const float peak = track.peak();
    if (trellis.densities.symbols == nullptr && track.stepsLeft() > kAhead &&
        kWarpSize * laneIndex() < chain.pitch)
      prefetch(track.densities() + kAhead * chain.pitch + kWarpSize * laneIndex());
    if (!track.isFirst()) vector = predict(vector);
    if (auto* joint = track.joint<float>()) vector.write(joint, chain.pitch);
    if (!track.isActive()) break;
    float highest = -INFINITY;
#pragma unroll
    for (int i = 0; i < Vector::kCount; ++i)
      highest = fmaxf(highest, vector[i] += densities[i] - peak);
    highest = detail::warpMax(highest);
    for (float& value : vector.values) value -= highest;
    if (!track.owns()) continue;
    vector.write(vectors + offsetOf(track.frame(), chain.pitch), chain.pitch);
    score += highest >= kFarthestLag ? highest + static_cast<double>(peak) : NAN;
  }
  if (laneIndex() > 0) return;
  trellis.pieces.settled[index] = !isnan(score);
  trellis.lattice.scores[index] = isnan(score) ? 0 : score;
}

}  // namespace

void sweepPruned(const Trellis& trellis, const float* logs, float* vectors, cudaStream_t stream) {
  const int pitch = trellis.chain.pitch;
  launch(pitch <= 128   ? prunedKernel<1>
         : pitch <= 256 ? prunedKernel<2>
                        : prunedKernel<4>,
         {dim3(trellis.pieces.quickCount()), kWarpSize}, stream, trellis, logs, vectors);
}

}  // namespace annex::hmm::cuda
