// Forward, backward and Viterbi in logarithms, for any model. The logarithms are doubles, so no
// state is ever lost and no frame needs scaling; only their differences pass through float.
//
// A sweep is one pass over a piece, frame by frame. To work in parallel on a long sequence, it is
// cut into segments. Sweeping a segment once from each start state gives its transfer matrix. A
// parallel scan multiplies those matrices, which gives the true vector at each segment's boundary,
// and then all segments are swept at once.
#include "cuda/chain/sweep.cuh"

namespace annex::hmm::cuda {
namespace {

using Job = SweepJob;

// A warp per state. blockIdx.y is the direction, and blockIdx.z the member.
__global__ void edgesKernel(Chain chain) {
  awaitPreviousKernel();
  const int states = chain.states;
  const auto state = static_cast<int>(globalIndex() / kWarpSize);
  if (state >= states) return;
  const bool outward = blockIdx.y == 1;
  const auto member = static_cast<int>(blockIdx.z);
  const Edges edges = (outward ? chain.outOf : chain.into).ofMember(member, states);
  int degree = 0;
  for (int other = laneIndex(); other < detail::roundUp(states, kWarpSize); other += kWarpSize) {
    const int place = outward ? state * states + other : other * states + state;
    const double value = other < states ? chain.transitions[member * states * states + place] : 0;
    const unsigned votes = __ballot_sync(kAllLanes, value > 0);
    if (value > 0) {
      const int slot = (degree + detail::votesBefore(votes)) * states + state;
      edges.other[slot] = other;
      edges.weight[slot] = log2(value);
    }
    degree += __popc(votes);
  }
  for (int slot = degree + laneIndex(); slot < edges.width; slot += kWarpSize) {
    edges.other[slot * states + state] = 0;
    edges.weight[slot * states + state] = kNever;
  }
  if (laneIndex() == 0) edges.degree[state] = degree;
}

// Each SweepRange has a team of threads, which is part of a warp or a whole block. blockIdx.y
// selects the forward or the backward direction, so both run at once. `Best` selects Viterbi.
template <int Width, bool Best>
__global__ void __launch_bounds__(kLargestTeam) sweepKernel(const Job all) {
  awaitPreviousKernel();
  const Job job = all.ofMember();
  constexpr int kAhead = 8;
  extern __shared__ double vectors[];
  const int states = job.chain.states;
  const int teams = static_cast<int>(blockDim.x) / job.teamSize;
  const int team = threadIndex() / job.teamSize;
  const int rank = threadIndex() % job.teamSize;
  const bool backward = blockIdx.y == 1;
  const SweepRange<Best> run(job, static_cast<int>(blockIdx.x) * teams + team);
  const int length = run.piece.length;
  const int steps = detail::warpMax(length);
  if (steps == 0) return;
  // Choosing within `job` would put all of it in local memory.
  const Edges edges = backward ? all.chain.outOf : all.chain.into;
  const Stepper<Width, Best> advance(edges.ofMember(static_cast<int>(blockIdx.z), states), states,
                                     rank);
  double* stored = job.makesTransfers ? nullptr
                   : backward         ? job.lattice.backward
                                      : job.lattice.forward;
  double* previous = vectors + team * states;
  double* current = previous + teams * states;
  for (int state = rank; state < states && length > 0; state += job.teamSize)
    previous[state] = backward ? run.closing(state) : run.opening(state);
  const int stride = backward ? -1 : 1;
  int frame = run.piece.first + (backward ? length - 1 : 0);
  for (int step = 0; step < steps; ++step, frame += stride) {
    __syncthreads();
    if (step >= length) continue;
    for (int state = rank; state < states; state += job.teamSize) {
      const float density = job.densities.at(frame)[state];
      if (job.densities.symbols == nullptr && step + kAhead < length)
        prefetch(job.densities.at(frame + kAhead * stride) + state);
      int predecessor = 0;
      const double value =
          step == 0 && !backward ? previous[state] : advance(previous, state, predecessor);
      current[state] = value + density;
      const size_t place = offsetOf(frame, job.chain.pitch) + state;
      if (Best && step > 0 && !job.makesTransfers) job.predecessors[place] = predecessor;
      if (stored != nullptr) stored[place] = backward ? value : value + density;
      if (Width > 0) break;
    }
    double* written = current;
    current = previous;
    previous = written;
  }
  __syncthreads();
  if (length > 0 && !backward) run.finish(advance, previous, rank);
}

// One round of a Hillis-Steele scan over the transfer matrices, with a thread per matrix element.
// The members' segments follow each other. blockIdx.y is 0 for the prefix products and 1 for the
// suffix products.
template <bool Best>
__global__ void scanKernel(int states, Pieces pieces, size_t count, int reach, const double* in,
                           size_t inSuffixes, double* out) {
  awaitPreviousKernel();
  const int area = states * states;
  if (globalIndex() >= count) return;
  const bool suffix = blockIdx.y == 1;
  const auto segment = static_cast<int>(globalIndex() / area);
  const auto element = static_cast<int>(globalIndex() % area);
  const Piece piece = pieces.list[pieces.wholeCount + segment % (pieces.count - pieces.wholeCount)];
  in += suffix ? inSuffixes : 0;
  double value = in[globalIndex()];
  if ((suffix ? piece.after : piece.before) >= reach) {
    const int left = suffix ? segment : segment - reach;
    const double* row = in + offsetOf(left, area) + element / states * states;
    const double* column = in + offsetOf(left + reach, area) + element % states;
    int winner = 0;
    value = combine<Best>(states, [&](int i) { return row[i] + column[i * states]; }, winner);
  }
  out[blockIdx.y * count + globalIndex()] = value;
}

// Computes the posteriors or, without backward vectors, filters. It has `lanes` lanes per frame.
// Each frame is normalised by its own total, so that rounding does not build up. The backward
// vector is overwritten with the vector v for which forward[frame - 1][i] + weight + v[j] is the
// log-posterior of the transition from i to j.
__global__ void posteriorsKernel(const Job all, int lanes) {
  awaitPreviousKernel();
  const Job job = all.ofMember();
  const bool smooths = job.lattice.backward != nullptr;
  if (job.pieces.settled[blockIdx.x] != 0) return;
  const Piece piece = job.pieces.list[blockIdx.x];
  const int rank = threadIndex() % lanes;
  const int perBlock = kThreads / lanes;
  for (int base = static_cast<int>(blockIdx.y) * perBlock; base < piece.length;
       base += static_cast<int>(gridDim.y) * perBlock) {
    const int frame = piece.first + base + threadIndex() / lanes;
    const int states = frame < piece.first + piece.length ? job.chain.states : 0;
    const size_t row = offsetOf(frame, job.chain.pitch);
    const double* forward = job.lattice.forward + row;
    double* backward = job.lattice.backward + row;
    const auto joint = [&](int i) { return forward[i] + (smooths ? backward[i] : 0); };
    double peak = -DBL_MAX;
    for (int i = rank; i < states; i += lanes) peak = greater(peak, joint(i));
    for (int other = 1; other < lanes; other *= 2)
      peak = greater(peak, __shfl_xor_sync(kAllLanes, peak, other));
    const auto power = [&](int i) { return quickExp2(static_cast<float>(joint(i) - peak)); };
    float sum = 0;
    for (int i = rank; i < states; i += lanes) sum += power(i);
    for (int other = 1; other < lanes; other *= 2) sum += __shfl_xor_sync(kAllLanes, sum, other);
    if (peak + quickLog2(sum) < kLeastExactScore) sum = 0;
    for (int i = rank; i < states; i += lanes) {
      job.lattice.posteriors[row + i] = sum > 0 ? power(i) / sum : 0;
      if (!smooths) continue;
      backward[i] =
          sum > 0 ? backward[i] + job.densities.at(frame)[i] - peak - quickLog2(sum) : kNever;
    }
    for (int i = rank; i < job.padding() && states > 0; i += lanes)
      job.lattice.posteriors[row + states + i] = 0;
  }
}

template <bool Best>
void sweep(const Job& job, int runs, int directions, cudaStream_t stream) {
  const int width = greater(job.chain.into.width, directions == 2 ? job.chain.outOf.width : 0);
  const auto kernel = job.chain.states > job.teamSize || width > 8 ? sweepKernel<0, Best>
                      : width > 4                                  ? sweepKernel<8, Best>
                      : width > 2                                  ? sweepKernel<4, Best>
                                                                   : sweepKernel<2, Best>;
  detail::LaunchShape shape = sweepShape(job, runs);
  shape.blocks.y = directions;
  launch(kernel, shape, stream, job);
}

template <bool Best>
void sweepAll(Job& job, int directions, bool hasTransfers, cudaStream_t stream) {
  const int states = job.chain.states;
  const int segments = job.pieces.count - job.pieces.wholeCount;
  job.teamSize = states <= kWarpSize ? lanesFor(states)
                                     : lesser(detail::roundUp(states, kWarpSize), kLargestTeam);
  if (segments > 0) {
    job.makesTransfers = true;
    const bool fillsDevice = job.transferCount() * job.chain.members >= kEnoughThreads;
    if (states <= kMostForFloatTransfers && (fillsDevice || detail::hasSlowDoubles())) {
      makeFloatTransfers(job, Best, stream);
    } else if (!hasTransfers) {
      sweep<Best>(job, segments * states, 1, stream);
    }
    job.makesTransfers = false;
    const size_t count = job.transferCount() * job.chain.members;
    double* in = job.lattice.joints;
    double* out = in + 2 * count;
    for (int reach = 1; reach < job.pieces.mostSegments; reach *= 2) {
      detail::LaunchShape shape = threadsFor(count);
      shape.blocks.y = directions;
      launch(scanKernel<Best>, shape, stream, states, job.pieces, count, reach, in,
             reach == 1 ? 0 : count, out);
      std::swap(in, out);
    }
    job.prefixes = in;
    job.suffixes = in + count;
  }
  sweep<Best>(job, job.pieces.count, job.chain.isNarrow() ? 1 : directions, stream);
}

Job jobFor(const Trellis& trellis, double leastScore) {
  Job job{};
  job.chain = trellis.chain;
  job.densities = trellis.densities;
  job.pieces = trellis.pieces;
  job.lattice = trellis.lattice;
  job.leastScore = leastScore;
  return job;
}

}  // namespace

void listEdges(const Chain& chain, cudaStream_t stream) {
  detail::LaunchShape shape = threadsFor(offsetOf(chain.states, kWarpSize));
  shape.blocks.y = 2;
  shape.blocks.z = chain.members;
  launch(edgesKernel, shape, stream, chain);
}

void runExact(const Trellis& trellis, double leastScore, bool hasTransfers, cudaStream_t stream) {
  constexpr int kEnoughBlocks = 4096;
  Job job = jobFor(trellis, leastScore);
  const bool smooths = job.lattice.backward != nullptr;
  sweepAll<false>(job, smooths ? 2 : 1, hasTransfers, stream);
  if (job.lattice.forward == nullptr) return;
  if (smooths && job.chain.isNarrow()) return smooth(job, stream);
  const int lanes = lanesFor(job.chain.states);
  const int slices =
      lesser(divUp(job.pieces.longest, kThreads / lanes), divUp(kEnoughBlocks, job.pieces.count));
  launch(posteriorsKernel, {dim3(job.pieces.count, slices, job.chain.members), kThreads}, stream,
         job, lanes);
}

void runViterbi(const Trellis& trellis, uint16_t* predecessors, int* path, cudaStream_t stream) {
  Job job = jobFor(trellis, kLeastExactScore);
  job.predecessors = predecessors;
  job.path = path;
  sweepAll<true>(job, 1, false, stream);
}

}  // namespace annex::hmm::cuda
