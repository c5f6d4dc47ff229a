#include "cuda/chain/plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace annex::hmm::cuda {
namespace {

// A segment of the exact pass has this many frames per state, so that the scan costs less than the
// sweeps. An overlapping one is this many times its lead.
constexpr int kFramesPerState = 16;
constexpr int kLeads = 4;

// No segment is shorter.
int leastLength(const Layout& layout) {
  return layout.lead > 0 ? kLeads * layout.lead : kFramesPerState * std::max(layout.states, 8);
}

// How many of the longest sequences to cut for the exact pass. It minimises the estimated time: the
// extra work on the cut sequences, plus the serial steps of the longest sequence left whole.
size_t countToCut(const std::vector<Piece>& sorted, const Layout& layout) {
  constexpr int kLeastSegments = 4;
  const double perFrame = layout.members * transferSteps(layout.states) * layout.exactStep;
  size_t best = 0;
  double leastTime = sorted[0].length;
  double work = 0;
  for (size_t n = 1; n <= sorted.size(); ++n) {
    if (sorted[n - 1].length < kLeastSegments * leastLength(layout)) break;
    work += sorted[n - 1].length * perFrame;
    const double time = work + (n < sorted.size() ? sorted[n].length : 0);
    if (time >= leastTime) continue;
    leastTime = time;
    best = n;
  }
  return best;
}

Chunk chunkOf(const std::vector<int>& offsets, int first, int end, const Layout& layout) {
  // More overlapping segments would only add leads.
  constexpr int kEnoughSegments = 2048;
  Chunk chunk;
  chunk.firstFrame = offsets[first];
  Pieces& pieces = chunk.pieces;
  pieces.frames = offsets[end] - offsets[first];
  pieces.lead = layout.lead;
  std::vector<Piece> sorted;
  sorted.reserve(end - first);
  for (int i = first; i < end; ++i)
    sorted.push_back({offsets[i] - offsets[first], offsets[i + 1] - offsets[i], i, 0, 0});
  const auto longer = [](const Piece& a, const Piece& b) {
    return a.length != b.length ? a.length > b.length : a.sequence < b.sequence;
  };
  if (!std::is_sorted(sorted.begin(), sorted.end(), longer))
    std::sort(sorted.begin(), sorted.end(), longer);
  const int length =
      std::max(leastLength(layout), layout.lead > 0 ? pieces.frames / kEnoughSegments : 0);
  const auto whole =
      layout.lead > 0 ? std::find_if(sorted.begin(), sorted.end(),
                                     [&](const Piece& piece) { return piece.length < 2 * length; })
                      : sorted.begin() + static_cast<ptrdiff_t>(countToCut(sorted, layout));
  chunk.list.assign(whole, sorted.end());
  if (whole != sorted.begin()) chunk.list.reserve(sorted.size() + pieces.frames / length);
  pieces.wholeCount = static_cast<int>(chunk.list.size());
  for (auto cut = sorted.begin(); cut != whole; ++cut) {
    const int count = cut->length / length;
    const std::div_t each = std::div(cut->length, count);
    const auto startOf = [&](int i) { return i * each.quot + std::min(i, each.rem); };
    pieces.mostSegments = std::max(pieces.mostSegments, count);
    for (int i = 0; i < count; ++i) {
      chunk.list.push_back(
          {cut->first + startOf(i), startOf(i + 1) - startOf(i), cut->sequence, i, count - 1 - i});
    }
  }
  pieces.count = static_cast<int>(chunk.list.size());
  for (const Piece& piece : chunk.list) pieces.longest = std::max(pieces.longest, piece.length);
  return chunk;
}

}  // namespace

size_t jointDoubles(int states, int members, int lead) {
  // Four vectors of four bytes a state, or four matrices.
  return lead > 0 ? size_t{2} * detail::roundUp(states, 32) : size_t{4} * members * states * states;
}

size_t Layout::bytesFor(int length) const {
  const size_t piece = sizeof(Piece) + 1 + sizeof(double) * members * (1 + 2 * states);
  const size_t segment =
      piece + sizeof(double) * jointDoubles(states, members, lead) + sizeof(int) * states;
  return piece + length * bytesPerFrame + length / leastLength(*this) * segment;
}

bool Layout::operator==(const Layout& other) const {
  return std::tie(states, members, lead, exactStep, bytesPerFrame, room) ==
         std::tie(other.states, other.members, other.lead, other.exactStep, other.bytesPerFrame,
                  other.room);
}

std::vector<Chunk> planChunks(const std::vector<int>& offsets, const Layout& layout) {
  const auto sequences = static_cast<int>(offsets.size()) - 1;
  const auto bytesOf = [&](int i) { return layout.bytesFor(offsets[i + 1] - offsets[i]); };
  size_t left = 0;
  for (int i = 0; i < sequences; ++i) left += bytesOf(i);
  std::vector<Chunk> chunks;
  for (int first = 0, end = 0; first < sequences; first = end) {
    // Chunks of equal size, since a small last one would leave the GPU idle.
    const size_t share = left / detail::divUp(left, layout.room);
    size_t bytes = 0;
    while (end < sequences && bytes < share && bytes + bytesOf(end) <= layout.room)
      bytes += bytesOf(end++);
    chunks.push_back(chunkOf(offsets, first, end, layout));
    chunks.back().bytes = bytes;
    left -= bytes;
  }
  return chunks;
}

}  // namespace annex::hmm::cuda
