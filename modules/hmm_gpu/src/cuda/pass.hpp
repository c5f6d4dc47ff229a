// One pass of one model over the chunks of a corpus: the model on the device, and the totals.
#pragma once

#include <annex/detail/device_array.hpp>

#include "cuda/chain/plan.hpp"
#include "cuda/chain/route.hpp"
#include "cuda/emissions/emitters.hpp"

namespace annex::hmm::cuda {

class Pass {
 public:
  // The model may be a joined one; see members.hpp.
  Pass(const Model& model, Task task, int sequences, Load load, const Strategy& strategy,
       detail::Context& context);

  // What enqueue() needs of `room` bytes of work space, and the least scratch space.
  Layout layoutIn(size_t room) const;
  size_t leastScratch() const;
  bool isQuick() const { return route_.quick != Route::Quick::None; }

  // Returns the chunk's posteriors or path, in `work`.
  detail::Block enqueue(const Chunk& chunk, View<const float> frames, const detail::Buffer& work,
                        Scratch scratch);

  // Waits for all enqueued chunks. Call it before the functions below.
  Findings finish();
  // Returns whether the findings leave the result valid. If not, it changes the strategy.
  bool holdsUnder(const Findings& findings, Strategy& strategy) const;
  // A score is NaN if the sequence was left out; see kLeastExactScore.
  Scores scores() const;
  void report(Statistics& statistics) const;

 private:
  void uploadChain();
  // The bytes per frame and state in Lattice::forward and Lattice::backward.
  std::pair<size_t, size_t> latticeBytes() const;
  Pieces upload(const Chunk& chunk, Arena& arena, double*& scores) const;
  detail::Block decode(const Trellis& trellis, Arena& arena) const;
  detail::Block smooth(Trellis trellis, const Observed& observed, Arena& arena,
                       Scratch scratch) const;
  // Returns whether the wide pass has made the segments' transfer matrices.
  bool widenTransfers(const Trellis& trellis) const;
  double* totalsAt(size_t offset) const { return totals_.data() + offset; }

  const Model& model_;
  Task task_;
  int sequences_;
  detail::Context& context_;
  cudaStream_t stream_;

  Route route_;
  Chain chain_{};
  detail::Array<double> probabilities_;
  detail::Array<double> edgeWeights_;
  detail::Array<int> edgeStates_;
  detail::Array<uint4> packed_;
  std::unique_ptr<Emitter> emitter_;

  // Offsets into `totals_`, which starts with the Findings. finish() downloads everything before
  // `pairs`.
  struct {
    size_t scores, starts, emissions, pairs, quickPairs, exactPairs, end;
  } at_{};
  detail::Array<double> totals_;
  std::vector<double> results_;
};

// Changes the strategy if the kernels have found more missing values than it expects, and says so.
bool allowForGaps(const Findings& findings, const Model& model, Strategy& strategy);

}  // namespace annex::hmm::cuda
