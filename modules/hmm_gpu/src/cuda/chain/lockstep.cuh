// What the wide pass and the dense Viterbi share. A block takes several pieces through their frames
// in lockstep, so that they share each read of the transitions. A step has two phases: each piece's
// warp applies the frame's densities to its vector, and then the whole block multiplies all vectors
// by the matrix.
#pragma once

#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {

// A Viterbi path that is ever further behind the best has too few digits, and is left to the exact
// pass.
constexpr float kFarthestLag = -4096;

// The way of one warp through its piece.
class Track {
 public:
  __device__ Track(const Trellis& trellis, int index, bool backward)
      : trellis_(trellis), index_(index), stride_(backward ? -1 : 1) {
    if (index >= trellis.pieces.quickCount()) return;
    const Piece piece = trellis.pieces.list[index];
    lead_ = (backward ? piece.after : piece.before) > 0 ? trellis.pieces.lead : 0;
    steps_ = lead_ + piece.length;
    frame_ = backward ? piece.first + steps_ - 1 : piece.first - lead_;
    nextRow_ = static_cast<int>(trellis.densities.rowOf(frame_));
    frame_ -= stride_;
  }

  // Through a segment's own frames alone, which then opens like a sequence. It has no joints.
  __device__ Track(const Trellis& trellis, int segment)
      : trellis_(trellis), index_(-1), stride_(1) {
    if (segment >= trellis.pieces.count - trellis.pieces.wholeCount) return;
    const Piece piece = trellis.pieces.list[trellis.pieces.wholeCount + segment];
    steps_ = piece.length;
    nextRow_ = static_cast<int>(trellis.densities.rowOf(piece.first));
    frame_ = piece.first - 1;
  }

  // Goes to the next frame, and starts loading the one after it.
  __device__ void advance() {
    ++step_;
    frame_ += stride_;
    row_ = nextRow_;
    if (step_ + 1 >= steps_) return;
    const Densities& densities = trellis_.densities;
    nextRow_ = static_cast<int>(densities.rowOf(frame_ + stride_));
    if (densities.symbols != nullptr) return;
    for (int state = 32 * laneIndex(); state < densities.pitch; state += 32 * kWarpSize)
      prefetch(densities.values + offsetOf(nextRow_, densities.pitch) + state);
  }

  __device__ bool exists() const { return steps_ > 0; }
  __device__ bool isActive() const { return step_ < steps_; }
  __device__ bool isFirst() const { return step_ == 0; }
  // Whether this is the first frame of the sequence, which takes the start probabilities.
  __device__ bool opens() const { return step_ == 0 && lead_ == 0 && stride_ > 0; }
  __device__ bool owns() const { return step_ >= lead_; }
  __device__ bool hasJustEnded() const { return exists() && step_ == steps_; }
  __device__ int stepsLeft() const { return steps_ - step_; }
  __device__ bool isLast() const { return step_ == steps_ - 1; }
  __device__ int frame() const { return frame_; }
  __device__ const float* densities() const {
    return trellis_.densities.values + offsetOf(row_, trellis_.densities.pitch);
  }
  __device__ float peak() const { return trellis_.densities.peaks[row_]; }

  // Where a segment keeps the vector with which it reaches its own frames, or the one with which it
  // leaves them. Null at other steps.
  template <typename Word>
  __device__ Word* joint() const {
    const int segment = index_ - trellis_.pieces.wholeCount;
    if (!exists() || segment < 0 || (step_ != lead_ && step_ != steps_)) return nullptr;
    return jointOf<Word>(trellis_, segment, stride_ < 0, step_ == steps_);
  }

  template <typename Word>
  __device__ static Word* jointOf(const Trellis& trellis, int segment, bool backward, bool leaves) {
    return reinterpret_cast<Word*>(trellis.lattice.joints) +
           offsetOf(4 * segment + (backward ? 2 : 0) + (leaves ? 1 : 0), trellis.chain.pitch);
  }

 private:
  const Trellis& trellis_;
  int index_;
  int stride_;
  int lead_ = 0;
  int steps_ = 0;
  int step_ = -1;
  int frame_ = 0;
  int row_ = 0;
  int nextRow_ = 0;
};

// A thread per segment and state; blockIdx.y is the direction. agree(a, b) compares two words.
template <typename Word, typename Agree>
__global__ void jointsKernel(const Trellis trellis, Agree agree) {
  awaitPreviousKernel();
  const Pieces& pieces = trellis.pieces;
  const auto segment = static_cast<int>(globalIndex() / trellis.chain.states);
  const auto state = static_cast<int>(globalIndex() % trellis.chain.states);
  if (segment >= pieces.count - pieces.wholeCount) return;
  const bool backward = blockIdx.y == 1;
  const Piece piece = pieces.list[pieces.wholeCount + segment];
  if ((backward ? piece.after : piece.before) == 0) return;
  if (!agree(Track::jointOf<Word>(trellis, segment, backward, false)[state],
             Track::jointOf<Word>(trellis, segment + (backward ? 1 : -1), backward, true)[state]))
    refute(trellis.findings, kSegmentsJoin);
}

template <typename Word, typename Agree>
void checkJoints(const Trellis& trellis, int directions, Agree agree, cudaStream_t stream) {
  const int segments = trellis.pieces.quickCount() - trellis.pieces.wholeCount;
  if (segments == 0) return;
  detail::LaunchShape shape = threadsFor(offsetOf(segments, trellis.chain.states));
  shape.blocks.y = directions;
  launch(jointsKernel<Word, Agree>, shape, stream, trellis, agree);
}

}  // namespace annex::hmm::cuda
