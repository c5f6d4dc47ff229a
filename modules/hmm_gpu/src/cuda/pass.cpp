#include "cuda/pass.hpp"

#include <utility>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>

namespace annex::hmm::cuda {

using detail::fillBytes;
using Quick = Route::Quick;

Pass::Pass(const Model& model, Task task, int sequences, Load load, const Strategy& strategy,
           detail::Context& context)
    : model_(model),
      task_(task),
      sequences_(sequences),
      context_(context),
      stream_(detail::cudaStreamOf(context)),
      route_(chooseRoute(model, task, load, strategy)) {
  const bool counts = task == Task::Count;
  uploadChain();
  emitter_ = makeEmitter({model, context, load.frames, chain_.pitch, isQuick(), counts, strategy});
  size_t end = sizeof(Findings) / sizeof(double);
  const auto add = [&](size_t count) { return std::exchange(end, end + count); };
  const size_t states = counts ? model.states : 0;
  const size_t pitch = counts && isQuick() ? chain_.pitch : 0;
  at_ = {add(detail::offsetOf(chain_.members, sequences)),
         add(states),
         add(counts ? emitter_->totalCount() : 0),
         add(states * chain_.states),
         add(pitch * pitch),
         add(states * chain_.outOf.width),
         add(0)};
  totals_ = {context, end};
  fillBytes(totals_.data(), 0xff, sizeof(Findings), stream_);
  if (counts) fillBytes(totalsAt(at_.starts), 0, sizeof(double) * (end - at_.starts), stream_);
}

void Pass::uploadChain() {
  const int states = model_.states;
  chain_.states = model_.transitions.cols;
  chain_.members = states / chain_.states;
  chain_.pitch = route_.pitch;
  chain_.into.width = route_.widthInto;
  chain_.outOf.width = route_.widthOutOf;

  probabilities_ = {context_, model_.start.total() + model_.transitions.total()};
  for (const auto& [host, offset] : {std::pair{model_.start, 0}, {model_.transitions, states}}) {
    detail::Block target = detail::blockOf(host);
    target.data = reinterpret_cast<uint8_t*>(probabilities_.data() + offset);
    context_.upload(detail::blockOf(host), target);
  }
  chain_.start = probabilities_.data();
  chain_.transitions = chain_.start + states;

  const size_t slots = static_cast<size_t>(chain_.into.width + chain_.outOf.width) * states;
  edgeWeights_ = {context_, slots};
  edgeStates_ = {context_, slots + size_t{2} * states};
  double* weights = edgeWeights_.data();
  int* numbers = edgeStates_.data();
  for (Edges* list : {&chain_.into, &chain_.outOf}) {
    const size_t count = static_cast<size_t>(list->width) * states;
    *list = {list->width, numbers, numbers + states, weights};
    weights += count;
    numbers += states + count;
  }
  listEdges(chain_, stream_);
  if (!isQuick()) return;
  packed_ = {context_, static_cast<size_t>(chain_.pitch) * chain_.pitch / 2};
  const auto pack = route_.quick == Quick::Scaled ? packScaled
                    : route_.quick == Quick::Wide ? packWide
                                                  : packLogs;
  pack(chain_, packed_.data(), stream_);
}

std::pair<size_t, size_t> Pass::latticeBytes() const {
  if (task_ == Task::Decode || (task_ == Task::Score && !route_.raised)) return {0, 0};
  const bool keepsDoubles = route_.runsExact && task_ != Task::Score;
  if (task_ == Task::Filter) return {keepsDoubles ? 8 : 4, 0};
  return {keepsDoubles ? 8 : 4, keepsDoubles ? 8 * chain_.backwardDoubles() : 4};
}

Layout Pass::layoutIn(size_t room) const {
  const auto [forward, backward] = latticeBytes();
  size_t bytes = emitter_->bytesPerFrame();
  if (forward > 0) bytes += chain_.pitch * (forward + backward + sizeof(float));
  if (forward > 0 && route_.quick == Quick::Wide) bytes += sizeof(double);
  if (task_ == Task::Decode)
    bytes += chain_.pitch * (isQuick() ? sizeof(float) : sizeof(uint16_t)) + sizeof(int);
  // The pruned Viterbi takes about as long for any number of states as the exact one for ten.
  const int exactStep = route_.quick == Quick::Viterbi ? std::max(chain_.states / 10, 1) : 1;
  return {chain_.states, chain_.members, route_.lead, exactStep, bytes, room};
}

size_t Pass::leastScratch() const {
  return std::max(
      emitter_->leastScratch(),
      sizeof(double) * std::max({at_.pairs - at_.starts, at_.exactPairs - at_.quickPairs,
                                 at_.end - at_.exactPairs}));
}

Pieces Pass::upload(const Chunk& chunk, Arena& arena, double*& scores) const {
  Pieces pieces = chunk.pieces;
  const auto listAt = [&](const Piece* first) {
    return detail::Block{reinterpret_cast<uint8_t*>(const_cast<Piece*>(first)), sizeof(Piece),
                         pieces.count, 1, sizeof(Piece)};
  };
  pieces.list = arena.take<Piece>(pieces.count);
  context_.upload(listAt(chunk.list.data()), listAt(pieces.list));
  // The scores and the flags are cleared together.
  const size_t scoreBytes = sizeof(double) * chain_.members * pieces.count;
  auto* bytes = arena.take<uint8_t>(scoreBytes + pieces.count);
  fillBytes(bytes, 0, scoreBytes + pieces.count, stream_);
  scores = reinterpret_cast<double*>(bytes);
  pieces.settled = bytes + scoreBytes;
  return pieces;
}

detail::Block Pass::enqueue(const Chunk& chunk, View<const float> frames,
                            const detail::Buffer& work, Scratch scratch) {
  Arena arena(work);
  const Observed observed{frames, chunk.firstFrame, reinterpret_cast<Findings*>(totals_.data())};
  Trellis trellis{chain_, {}, {}, {}, observed.findings};
  trellis.pieces = upload(chunk, arena, trellis.lattice.scores);
  trellis.densities = emitter_->evaluate(observed, arena, scratch);
  trellis.lattice.joints =
      arena.take<double>(trellis.pieces.count - trellis.pieces.wholeCount,
                         jointDoubles(chain_.states, chain_.members, route_.lead));
  const detail::Block result =
      task_ == Task::Decode ? decode(trellis, arena) : smooth(trellis, observed, arena, scratch);
  addUpScores(trellis, sequences_, totalsAt(at_.scores), stream_);
  return result;
}

detail::Block Pass::decode(const Trellis& trellis, Arena& arena) const {
  const Pieces& pieces = trellis.pieces;
  int* path = arena.take<int>(pieces.frames);
  // The predecessors take the place of the dense pass's vectors.
  auto* predecessors =
      arena.take<uint16_t>(pieces.frames, size_t{isQuick() ? 2U : 1U} * chain_.pitch);
  if (isQuick() && pieces.quickCount() > 0)
    runDenseViterbi(trellis, packed_.data(), reinterpret_cast<float*>(predecessors), path, stream_);
  if (route_.runsExact) {
    runViterbi(trellis, predecessors, path, stream_);
    traceBack(chain_, pieces, predecessors,
              arena.take<int>(pieces.count - pieces.wholeCount, chain_.states), path, stream_);
  }
  return {reinterpret_cast<uint8_t*>(path), sizeof(int), pieces.frames, 1, sizeof(int)};
}

detail::Block Pass::smooth(Trellis trellis, const Observed& observed, Arena& arena,
                           Scratch scratch) const {
  const int frames = trellis.pieces.frames;
  Lattice& lattice = trellis.lattice;
  const auto [forward, backward] = latticeBytes();
  if (forward > 0) {
    lattice.forward = arena.take<double>(frames, chain_.pitch * forward / sizeof(double));
    lattice.posteriors = arena.take<float>(frames, chain_.pitch);
    if (route_.quick == Quick::Wide) lattice.scales = arena.take<double>(frames);
  }
  if (backward > 0)
    lattice.backward = arena.take<double>(frames, chain_.pitch * backward / sizeof(double));
  const bool counts = task_ == Task::Count;
  // The exact pass overwrites the quick pass's arrays, so the quick pass's transitions are counted
  // first.
  if (isQuick() && trellis.pieces.quickCount() > 0) {
    const bool isWide = route_.quick == Quick::Wide;
    if (isWide) runWide(trellis, packed_.data(), route_.raised, stream_);
    if (!isWide) runScaled(trellis, packed_.data(), stream_);
    if (counts) {
      clearUnsettled(trellis, stream_);
      (isWide ? addWidePairs : addScaledPairs)(trellis, scratch, totalsAt(at_.quickPairs), stream_);
    }
  }
  if (task_ == Task::Score) lattice.forward = lattice.backward = nullptr;
  // A score alone loses nothing to an outlier, unless that is beyond a float.
  if (route_.runsExact) {
    runExact(trellis, task_ == Task::Score ? kLeastLog / 2 : kLeastExactScore,
             widenTransfers(trellis), stream_);
  }
  if (counts) {
    lattice.starts = arena.take<double>(trellis.pieces.count, size_t{2} * model_.states);
    addStarts(trellis, scratch, totalsAt(at_.starts), stream_);
    if (route_.runsExact) addExactPairs(trellis, scratch, totalsAt(at_.exactPairs), stream_);
    emitter_->count(observed, lattice.posteriors, scratch, totalsAt(at_.emissions));
  }
  return {reinterpret_cast<uint8_t*>(lattice.posteriors), sizeof(float) * chain_.pitch, frames,
          chain_.states, sizeof(float)};
}

bool Pass::widenTransfers(const Trellis& trellis) const {
  if (!route_.widensTransfers || trellis.pieces.count == trellis.pieces.wholeCount) return false;
  makeWideTransfers(trellis, packed_.data(), stream_);
  return true;
}

Findings Pass::finish() {
  if (task_ == Task::Count) {
    gatherPairs(chain_, isQuick() ? totalsAt(at_.quickPairs) : nullptr, totalsAt(at_.exactPairs),
                totalsAt(at_.pairs), stream_);
  }
  results_ = totals_.download(0, at_.pairs);
  Findings findings{};
  std::memcpy(&findings, results_.data(), sizeof findings);
  return findings;
}

bool allowForGaps(const Findings& findings, const Model& model, Strategy& strategy) {
  const auto missing = static_cast<int>(~findings.notMissing);
  if (missing <= strategy.mostMissing) return false;
  strategy.mayUseHalves = false;
  // Only full covariances need to know how many.
  strategy.mostMissing = model.isFull() ? missing : model.dims();
  return true;
}

bool Pass::holdsUnder(const Findings& findings, Strategy& strategy) const {
  const auto fails = [&](Assumption assumption) {
    return (findings.assumptions & assumption) == 0;
  };
  if (allowForGaps(findings, model_, strategy)) return false;
  if (fails(kFitsHalves)) {
    strategy.mayUseHalves = false;
  } else if (fails(kSegmentsJoin) && !fails(kAllSettled)) {
    strategy.lead = strategy.lead < Strategy::kLastLead ? 8 * strategy.lead : 0;
  } else if (fails(kAllSettled) && !route_.runsExact) {
    strategy.lead = 0;
    strategy.maySkipExact = route_.lead > 0 && strategy.maySkipExact;
  } else {
    return true;
  }
  return false;
}

Scores Pass::scores() const {
  return Scores(chain_.members, sequences_, const_cast<double*>(&results_[at_.scores])).clone();
}

void Pass::report(Statistics& statistics) const {
  std::copy_n(&results_[at_.starts], model_.states, statistics.start.ptr<double>());
  Stream stream = detail::Access::streamOver(context_);
  GpuMat(model_.states, chain_.states, CV_64F, totalsAt(at_.pairs))
      .download(statistics.transitions, stream);
  emitter_->report(results_.data() + at_.emissions, statistics);
}

}  // namespace annex::hmm::cuda
