#include "matcher/cuda/tensor_search.hpp"

#include <algorithm>
#include <utility>

#include "matcher/cuda/stages.hpp"

namespace annex::match::cuda {
namespace {

constexpr int kChunkBytes = kChunkPieces * kPieceBytes;
// Queries are taken in slabs whose group minima fit this, so memory does not grow with both sets.
constexpr size_t kMostFoundBytes = size_t{128} << 20;
// So much of that comes with the packed sets, since a second allocation would delay a small search.
constexpr size_t kSpareBytes = size_t{1} << 20;
constexpr size_t kMostTasks = 32768;  // a dimension of the grid

// For fewer searches, gathering their queries takes longer than it saves.
constexpr size_t kLeastGatheredLinks = 8;

// Keeps a list's upload alive.
template <typename T, int Inlined>
struct ListOf {
  ListOf(detail::Context& context, const std::vector<T>& items) {
    list.size = static_cast<int>(items.size());
    if (items.size() <= Inlined) {
      std::copy(items.begin(), items.end(), list.inlined);
    } else {
      memory = {context, items};
      list.uploaded = memory.data();
    }
  }

  List<T, Inlined> list{};
  detail::Array<T> memory;
};

int groupsOf(const PackedSet& train) { return train.paddedRows() / kThreadRows; }

// Into how many parts to cut the train set, for the least time. One block runs on a multiprocessor
// at a time, and its start costs about as much as two chunks.
int partsFor(int64_t blocks, int tiles, int chunks) {
  const int64_t slots = detail::multiprocessors();
  const auto timeOf = [&](int parts) {
    return divUp(blocks * parts, slots) * (int64_t{divUp(tiles, parts)} * chunks + 2);
  };
  int best = 1;
  for (int parts = 2;
       parts <= std::min<int64_t>(tiles, 8 * slots / std::max<int64_t>(blocks, 1) + 1); ++parts)
    best = timeOf(parts) < timeOf(best) ? parts : best;
  return best;
}

void multiply(const Method& method, const Tasks& tasks, [[maybe_unused]] int chunks, dim3 grid,
              cudaStream_t stream) {
#ifdef ANNEX_WITH_WGMMA
  if (runsHopperCode() && wgmmaSharedBytes(chunks) <= detail::sharedMemoryPerBlock())
    return multiplyWithWgmma(method, tasks, chunks, grid, stream);
#endif
  multiplyWithMma(method, tasks, grid, stream);
}

}  // namespace

AlignedSets::AlignedSets(detail::Context& context, std::vector<Descriptors> given)
    : sets(std::move(given)) {
  const int rowBytes = largestOf(sets).rowBytes();
  const int paddedBytes = roundUp(rowBytes, kPieceBytes);
  const auto needsCopy = [&](const Descriptors& set) {
    return set.rows.rows > 0 &&
           (reinterpret_cast<uintptr_t>(set.rows.data) | set.rows.step | rowBytes) % kPieceBytes !=
               0;
  };
  size_t rows = 0;
  for (const Descriptors& set : sets) rows += needsCopy(set) ? set.rows.rows : 0;
  if (rows == 0) return;
  uint8_t* next = copies.emplace(context, rows * paddedBytes).data();
  std::vector<RowCopy> list;
  for (Descriptors& set : sets) {
    if (!needsCopy(set)) continue;
    list.push_back(
        {set.rows, {next, static_cast<size_t>(paddedBytes), set.rows.rows, set.rows.cols}});
    set.rows.data = next;
    set.rows.step = paddedBytes;
    next += detail::offsetOf(set.rows.rows, paddedBytes);
  }
  copyRows(context, list, rowBytes, paddedBytes);
}

bool TensorSearch::supports(Norm norm, const Descriptors& like, int neighbours, int trainRows) {
  constexpr int kMostHammingBytes = 1024;  // the packed copy is eight times as large
  // Each neighbour costs the exact distances of a group, which must be a small part of all.
  const bool areFew = neighbours <= kMostForAWarp ||
                      neighbours <= std::min(kMostForABlock, trainRows / (4 * kThreadRows));
  return areFew && (norm == Norm::L2 || norm == Norm::L2Squared ||
                    (norm == Norm::Hamming && like.rows.cols <= kMostHammingBytes));
}

TensorSearch::TensorSearch(detail::Context& context, const std::vector<Descriptors>& sets,
                           Norm norm, bool isPlain)
    : context_(context), aligned_(context, sets), like_(largestOf(aligned_.sets)), norm_(norm) {
  const bool mayBeShort = isPlain && norm != Norm::Hamming && like_.rows.cols <= kChunkBytes;
  int* notBytes = nullptr;
  if (mayBeShort && like_.isFloat) {
    notBytes_ = {context, 1};
    notBytes = notBytes_.data();
    detail::fillBytes(notBytes, 0, sizeof(int), detail::cudaStreamOf(context));
  }
  if (mayBeShort) pack(shortBytes_, Encoding::ShortBytes, 1, notBytes);
  if (like_.isFloat) {
    pack(general_, Encoding::Halves, 2, notBytes);
  } else if (norm == Norm::Hamming) {
    pack(general_, Encoding::Bits, 8, nullptr);
  } else if (!mayBeShort) {
    pack(general_, Encoding::Bytes, 1, nullptr);
  }
}

void TensorSearch::pack(Packing& packing, Encoding encoding, int columnBytes, int* notBytes) {
  packing.chunks = std::max(divUp(like_.rows.cols * columnBytes, kChunkBytes), 1);
  detail::BufferLayout layout;
  layout.add<uint8_t>(sizeof(Calibration) + sizeof(float) * roundUp(like_.rows.cols, 4));
  size_t rows = 0;
  int mostRows = 1;
  packing.sets.reserve(aligned_.sets.size());
  for (const Descriptors& set : aligned_.sets) {
    packing.sets.push_back({set, packing.chunks, nullptr, nullptr});
    rows += packing.sets.back().paddedRows();
    mostRows = std::max(mostRows, set.rows.rows);
  }
  const size_t rowPieces = detail::offsetOf(packing.chunks, kChunkPieces);
  const size_t pieces = layout.add<uint4>(rows * rowPieces);
  const size_t terms = layout.add<int>(rows);
  const size_t spare = layout.add<uint8_t>(std::min(kSpareBytes, 128 * rows));
  const detail::Buffer& memory = packing.memory.emplace(context_, layout.bytes());
  packing.spare = spare;
  size_t row = 0;
  for (PackedSet& set : packing.sets) {
    set.pieces = memory.data<uint4>(pieces) + row * rowPieces;
    set.terms = memory.data<int>(terms) + row;
    row += set.paddedRows();
  }
  packing.method = {encoding, norm_, memory.data<Calibration>(), notBytes};
  cudaStream_t stream = detail::cudaStreamOf(context_);
  if (encoding == Encoding::Halves)
    calibrate(packing.method, like_, memory.data<Calibration>(), stream);
  cuda::pack(packing.method, ListOf<PackedSet, 2>(context_, packing.sets).list, mostRows, stream);
}

void TensorSearch::run(const std::vector<Link>& links) const {
  for (const Packing* packing : {&shortBytes_, &general_}) {
    if (packing->memory) run(*packing, links);
  }
}

// The results point into `memory`.
std::vector<Gathering> TensorSearch::gatherQueries(const std::vector<Link>& links,
                                                   std::optional<detail::Buffer>& memory) const {
  size_t rows = 0;
  for (const Link& link : links) rows += shortBytes_.sets[link.query].paddedRows();
  detail::BufferLayout layout;
  const size_t pieces = layout.add<uint4>(rows * kChunkPieces);
  const size_t terms = layout.add<int>(rows);
  const size_t numbers = layout.add<int>(rows);
  const size_t counts = layout.add<int>(links.size());
  memory.emplace(context_, layout.bytes());
  std::vector<Gathering> gatherings;
  size_t row = 0;
  for (const Link& link : links) {
    const PackedSet& from = shortBytes_.sets[link.query];
    PackedSet to{from.source, 1, memory->data<uint4>(pieces) + row * kChunkPieces,
                 memory->data<int>(terms) + row};
    to.source.count = memory->data<int>(counts) + gatherings.size();
    gatherings.push_back({link.forward, link.acceptance, link.table.rows, from, to,
                          memory->data<int>(numbers) + row});
    row += from.paddedRows();
  }
  const detail::Array<Gathering> uploaded(context_, gatherings);
  gather(shortBytes_.method, uploaded.data(), links.size(), detail::cudaStreamOf(context_));
  return gatherings;
}

void TensorSearch::run(const Packing& packing, const std::vector<Link>& links) const {
  std::optional<detail::Buffer> memory;
  std::vector<Gathering> gathered;
  if (&packing == &shortBytes_ && links.size() >= kLeastGatheredLinks && links[0].isBackward())
    gathered = gatherQueries(links, memory);
  std::vector<Task> tasks;
  size_t bytes = 0;
  for (size_t i = 0; i < links.size(); ++i) {
    const Link& link = links[i];
    const PackedSet& query = gathered.empty() ? packing.sets[link.query] : gathered[i].to;
    const PackedSet& train = packing.sets[link.train];
    const size_t blockBytes =
        kBlockQueries * (&packing == &shortBytes_ ? sizeof(TopTwo<Key>)
                                                  : sizeof(int) * std::max(groupsOf(train), 1));
    const int rows = query.source.rows.rows;
    // Slabs of equal size, since a small last one would not fill the GPU.
    const int blocks = divUp(rows, kBlockQueries);
    const auto mostBlocks = static_cast<int>(std::max<size_t>(kMostFoundBytes / blockBytes, 1));
    const int slabBlocks = divUp(blocks, std::max(divUp(blocks, mostBlocks), 1));
    for (int first = 0; first < rows; first += slabBlocks * kBlockQueries) {
      if (tasks.size() == kMostTasks || bytes + slabBlocks * blockBytes > kMostFoundBytes) {
        launch(packing, tasks);
        bytes = 0;
      }
      tasks.push_back({query, train, link.mask, link.table, first,
                       std::min(slabBlocks * kBlockQueries, rows - first), nullptr, 0,
                       gathered.empty() ? nullptr : gathered[i].rows, nullptr});
      bytes += slabBlocks * blockBytes;
    }
  }
  launch(packing, tasks);
}

// Empties `tasks`.
void TensorSearch::launch(const Packing& packing, std::vector<Task>& tasks) const {
  if (tasks.empty() || !packing.memory) return;
  const bool isShort = &packing == &shortBytes_;
  int64_t blocks = 0;
  int mostQueries = 0;
  int mostTiles = 1;
  for (const Task& task : tasks) {
    blocks += divUp(task.queries, kBlockQueries);
    mostQueries = std::max(mostQueries, task.queries);
    mostTiles = std::max(mostTiles, divUp(task.train.source.rows.rows, kTileRows));
  }
  const int parts = partsFor(blocks, mostTiles, packing.chunks);
  const auto bytesOf = [&](const Task& task) {
    return detail::offsetOf(roundUp(task.queries, kBlockQueries), task.stride) *
           (isShort ? sizeof(TopTwo<Key>) : sizeof(int));
  };
  size_t bytes = 0;
  for (Task& task : tasks) {
    task.stride = isShort ? parts : groupsOf(task.train);
    bytes += bytesOf(task);
  }
  std::optional<detail::Buffer> own;
  uint8_t* found = bytes <= packing.memory->size() - packing.spare
                       ? packing.memory->data(packing.spare)
                       : own.emplace(context_, bytes).data();
  for (Task& task : tasks) task.found = std::exchange(found, found + bytesOf(task));

  cudaStream_t stream = detail::cudaStreamOf(context_);
  detail::Array<int> unclear;
  if (packing.method.encoding == Encoding::Halves) {
    unclear = {context_, static_cast<size_t>(blocks) * kBlockQueries + tasks.size()};
    detail::fillBytes(unclear.data(), 0, unclear.bytes(), stream);
    int* next = unclear.data();
    for (Task& task : tasks) task.unclear = std::exchange(next, next + 1 + task.queries);
  }
  const ListOf<Task, 1> uploaded(context_, tasks);
  multiply(packing.method, uploaded.list, packing.chunks,
           dim3(divUp(mostQueries, kBlockQueries), parts, tasks.size()), stream);
  if (isShort) {
    finishTwo(packing.method, uploaded.list, mostQueries, stream);
  } else {
    const Finishing shape{like_.rowBytes(), mostQueries, tasks[0].table.neighbours()};
    finishGroups(packing.method, uploaded.list, shape, false, stream);
    if (unclear.size() > 0) {
      measureUnclear(uploaded.list, stream);
      finishGroups(packing.method, uploaded.list, shape, true, stream);
    }
  }
  tasks.clear();
}

}  // namespace annex::match::cuda
