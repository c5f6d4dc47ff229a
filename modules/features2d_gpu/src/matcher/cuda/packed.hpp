// The data of the search on tensor cores.
//
// The squared distance between a query q and a train row t is |q|^2 + score, where the score is
// |t|^2 - 2 q.t. A matrix product gives all q.t, and is reduced at once to the least score of each
// small group of train rows. A last kernel then measures the rows of the few groups that can
// matter.
#pragma once

#include <cuda_runtime_api.h>

#include "matcher/pair_types.hpp"

namespace annex::match::cuda {

// What a descriptor becomes for the product.
enum class Encoding {
  ShortBytes,  // up to 128 bytes, or floats that are bytes. Scores are exact and leave room for an
               // index
  Bytes,       // any number. Scores are exact
  Bits,        // a byte of 0 or 1 for each bit, so the squared distance is Hamming's
  Halves,      // floats, centred, scaled and rounded to half precision. Scores are lower bounds
};

// A packed set is made of tiles of 128 rows. A tile is made of chunks of 128 bytes of each row, and
// a chunk of 8 pieces, each with 16 bytes of every row. That is the layout that wgmma and ldmatrix
// read.
constexpr int kTileRows = 128;
constexpr int kPieceBytes = 16;
constexpr int kChunkPieces = 8;
constexpr int kChunkWords = kChunkPieces * kTileRows;  // of 16 bytes
// A block takes this many queries, and sets are padded to a multiple of it.
constexpr int kBlockQueries = 2 * kTileRows;
// The train rows of a tile whose products one thread gets.
constexpr int kThreadRows = 32;

// Tensor cores give a thread two of every eight columns. Rows are stored in such an order that
// those are 32 consecutive rows of the set.
ANNEX_HD int placeOfRow(int row) {
  return row % kThreadRows / 2 * 8 + row / kThreadRows % 4 * 2 + row % 2;
}
ANNEX_HD int rowAtPlace(int place) {
  return place / 2 % 4 * kThreadRows + place / 8 * 2 + place % 2;
}

struct PackedSet {
  // Rows start at multiples of 16 bytes, and are filled up to that with zeros.
  Descriptors source;
  int chunks;
  uint4* pieces;
  // Each row's |t|^2. For ShortBytes it stands above the low 8 bits of the row's number, and for
  // Halves it is a float. Padding has the highest value.
  int* terms;

  ANNEX_HD uint4* chunkOf(int tile, int chunk) const {
    return pieces + (detail::offsetOf(tile, chunks) + chunk) * kChunkWords;
  }
  // `piece` counts through all chunks.
  ANNEX_HD uint4& pieceOf(int row, int piece) const {
    return chunkOf(row / kTileRows, 0)[piece * kTileRows + placeOfRow(row)];
  }
  // In this order, the four threads that share a query load their terms without bank conflicts.
  ANNEX_HD int& termOf(int row) const {
    return terms[row / kTileRows * kTileRows + row % kThreadRows / 4 * 16 +
                 row / kThreadRows % 4 * 4 + row % 4];
  }
  ANNEX_HD int paddedRows() const { return roundUp(source.rows.rows, kBlockQueries); }
};

// One set, or a range of its rows, searched against another.
struct Task {
  PackedSet query;
  PackedSet train;
  Mask mask;
  Table table;
  int firstQuery;  // a multiple of kBlockQueries
  int queries;
  // What the product leaves for each query: `stride` values of TopTwo<Key> for ShortBytes, one for
  // each part of the train set, and else as many least scores, one for each group of kThreadRows
  // rows.
  void* found;
  int stride;
  const int* tableRows;  // if the queries were gathered, each one's row in the table
  // For Halves: the number of queries whose groups half precision cannot tell apart, as in a tight
  // cluster, and then their indices. Their least scores are replaced by exact squared distances.
  int* unclear;
};

// Copies the rows of `from` that the passing matches of `forward` name, for ShortBytes. It sets the
// count of `to`, and lists their numbers in `rows`.
struct Gathering {
  View<Match> forward;
  Acceptance acceptance;
  View<Match> table;
  PackedSet from;
  PackedSet to;
  int* rows;
};

// A kernel's list of items. A short one travels in the arguments, which saves an upload.
template <typename T, int Inlined>
struct List {
  ANNEX_HD const T& operator[](unsigned i) const {
    return uploaded == nullptr ? inlined[i] : uploaded[i];
  }

  T inlined[Inlined];
  const T* uploaded;
  int size;
};

// How floats become halves: (x - centre) * scale. Distances do not depend on the centre, and
// removing it keeps an offset from using up the precision.
struct Calibration {
  float scale;  // a power of two
  float unused[3];

  ANNEX_HD const float* centre() const { return reinterpret_cast<const float*>(this + 1); }
};

// What all kernels of one search share.
struct Method {
  Encoding encoding;
  Norm norm;
  const Calibration* calibration;
  // Only the GPU learns whether floats are bytes, so both searches are enqueued and one of them
  // quits. Null if there is only one.
  int* notBytes;

  ANNEX_HD bool quits() const {
    return notBytes != nullptr && (*notBytes != 0) == (encoding == Encoding::ShortBytes);
  }
};

using Sets = List<PackedSet, 2>;
using Tasks = List<Task, 1>;

// pack.cu
void calibrate(const Method& method, const Descriptors& sample, Calibration* calibration,
               cudaStream_t stream);
void pack(const Method& method, const Sets& sets, int mostRows, cudaStream_t stream);

// gather.cu
void gather(const Method& method, const Gathering* gatherings, size_t count, cudaStream_t stream);

// products_mma.cu and products_wgmma.cu. `grid` is blocks of queries, parts of the train set, and
// tasks.
bool runsHopperCode();
void multiplyWithMma(const Method& method, const Tasks& tasks, dim3 grid, cudaStream_t stream);
size_t wgmmaSharedBytes(int chunks);
void multiplyWithWgmma(const Method& method, const Tasks& tasks, int chunks, dim3 grid,
                       cudaStream_t stream);

// finish_two.cu and finish_groups.cu write the tables.
void finishTwo(const Method& method, const Tasks& tasks, int mostQueries, cudaStream_t stream);
constexpr int kMostForAWarp = 32;  // neighbours
constexpr int kMostForABlock = 1024;
struct Finishing {
  int rowBytes;
  int mostQueries;
  int neighbours;
};
// Of all queries, or of the unclear ones once measure_unclear.cu has done its work.
void finishGroups(const Method& method, const Tasks& tasks, const Finishing& shape, bool ofUnclear,
                  cudaStream_t stream);
void measureUnclear(const Tasks& tasks, cudaStream_t stream);

}  // namespace annex::match::cuda
