#include "matcher/cpu/scan.hpp"

#include <algorithm>
#include <memory>

#include <opencv2/core.hpp>
#include <opencv2/core/hal/hal.hpp>

#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>

#include "matcher/cpu/tile.hpp"

namespace annex::match::cpu {
namespace {

const TileKernel& bestKernel() {
#ifdef __x86_64__
  if (detail::cpuHas(detail::InstructionSet::Avx512Vnni)) return kAvx512Kernel;
  if (detail::cpuHas(detail::InstructionSet::Avx2)) return kAvx2Kernel;
#endif
  return kBaselineKernel;
}

bool holdsBytes(const Descriptors& set) {
  for (int row = 0; row < set.size(); ++row) {
    const auto* values = reinterpret_cast<const float*>(set.rows.row(row));
    // A byte is what its own lowest eight bits turn back into. Adding 2^23 puts them in place.
    uint32_t others = 0;
    for (int i = 0, cols = set.rows.cols; i < cols; ++i) {
      const auto byte = static_cast<int>(detail::bitsOf(values[i] + 0x1p23F) & 0xff);
      others |= detail::bitsOf(static_cast<float>(byte)) ^ detail::bitsOf(values[i]);
    }
    if (others > 0) return false;
  }
  return true;
}

Arithmetic arithmeticOf(const Problem& problem) {
  constexpr int kMostExactColumns = 256;  // whose sums of squared bytes a float holds exactly
  if (problem.norm == Norm::Hamming) return Arithmetic::Hamming;
  if (problem.norm == Norm::Hamming2) return Arithmetic::Hamming2;
  if (problem.norm == Norm::L1) return Arithmetic::FloatL1;
  const bool areBytes =
      !problem.query.isFloat || (problem.query.rows.cols <= kMostExactColumns &&
                                 holdsBytes(problem.query) && holdsBytes(problem.train));
  return areBytes ? Arithmetic::ByteL2 : Arithmetic::FloatL2;
}

// For parallelForRanges(): waking other threads would take longer than so few values do.
int rangesFor(double values) { return values < 1 << 21 ? 1 : 0; }
double valuesOf(const Problem& problem) {
  return 1.0 * problem.query.size() * problem.train.size() * problem.query.rows.cols;
}

// Turns rows into the words of a TileKernel.
class Encoder {
 public:
  Encoder(const Problem& problem, const TileKernel& kernel)
      : arithmetic(arithmeticOf(problem)),
        cols_(problem.query.rows.cols),
        perWord_(isFloat()                          ? 1
                 : arithmetic == Arithmetic::ByteL2 ? kernel.valuesPerWord
                                                    : 4) {}

  bool isFloat() const {
    return arithmetic == Arithmetic::FloatL2 || arithmetic == Arithmetic::FloatL1;
  }
  int words() const { return divUp(cols_, perWord_); }

  // Returns the row's term.
  uint32_t encode(const Descriptors& set, int row, bool isQuery, uint32_t* words) const {
    words[this->words() - 1] = 0;
    return set.isFloat ? encode(reinterpret_cast<const float*>(set.rows.row(row)), isQuery, words)
                       : encode(set.rows.row(row), isQuery, words);
  }

  Arithmetic arithmetic;

 private:
  template <typename To, typename From>
  void convert(const From* values, uint32_t* words, uint8_t flip = 0) const {
    auto* bytes = reinterpret_cast<uint8_t*>(words);
    for (int i = 0, cols = cols_; i < cols; ++i) {
      auto value = static_cast<To>(values[i]);
      if constexpr (sizeof(To) == 1) value ^= flip;
      std::memcpy(bytes + sizeof(To) * i, &value, sizeof value);
    }
  }

  template <typename T>
  uint32_t encode(const T* values, bool isQuery, uint32_t* words) const {
    const bool shiftsQueries = arithmetic == Arithmetic::ByteL2 && perWord_ == 4;
    if (perWord_ == 1) convert<float>(values, words);
    if (perWord_ == 2) convert<uint16_t>(values, words);
    if (perWord_ == 4) convert<uint8_t>(values, words, shiftsQueries && isQuery ? 128 : 0);
    if (arithmetic != Arithmetic::ByteL2) return 0;
    // A train row's term makes up for the 128 that the queries lack.
    const int shift = shiftsQueries && !isQuery ? 256 : 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(words);
    const uint8_t flip = shiftsQueries && isQuery ? 128 : 0;
    // Products of 16-bit values vectorise on every CPU.
    const auto termOf = [&](auto stride) {
      uint32_t term = 0;
      for (int i = 0, cols = cols_; i < cols; ++i) {
        const auto value = static_cast<int16_t>(bytes[stride * i] ^ flip);
        term += value * static_cast<int16_t>(value - shift);
      }
      return term;
    };
    return perWord_ == 4 ? termOf(std::integral_constant<int, 1>())
                         : termOf(std::integral_constant<int, 2>());
  }

  int cols_;
  int perWord_;
};

// The train set as panels. The last is filled up with copies of the last row.
struct Panels {
  Panels(const Descriptors& set, const Encoder& encoder)
      : count(divUp(set.size(), kPanelRows)),
        panelWords(detail::offsetOf(encoder.words(), kPanelRows)),
        words(new uint32_t[count * panelWords]),
        terms(detail::offsetOf(count, kPanelRows)) {
    detail::parallelForRanges(
        count,
        [&](int first, int end) {
          const int width = encoder.words();
          std::vector<uint32_t> encoded(width);
          for (int row = first * kPanelRows; row < end * kPanelRows; ++row) {
            terms[row] = encoder.encode(set, std::min(row, set.size() - 1), false, encoded.data());
            uint32_t* column = &words[row / kPanelRows * panelWords + row % kPanelRows];
            for (int word = 0; word < width; ++word) column[word * kPanelRows] = encoded[word];
          }
        },
        rangesFor(32.0 * set.size() * set.rows.cols));
  }

  int count;
  size_t panelWords;
  std::unique_ptr<uint32_t[]> words;
  std::vector<uint32_t> terms;
};

// The sums of a tile are integers or the bits of floats.
template <bool IsFloat>
void collect(const uint32_t* sums, uint32_t least, int query, int firstRow, int count,
             const Mask& mask, Collector& collector) {
  const auto boundOf = [&] {
    return IsFloat ? detail::bitsOf(collector.bound())
                   : static_cast<uint32_t>(std::min(collector.bound(), 4e9F));
  };
  uint32_t bound = boundOf();
  // The first tile would offer many rows in vain, each after a branch that cannot be predicted. The
  // margin takes in the sums whose distances round alike.
  uint32_t most = UINT32_MAX;
  if (!IsFloat && firstRow == 0 && collector.most() <= 2 && mask.data == nullptr) {
    int32_t second = INT32_MAX;
    int ties = 0;
    for (int i = 0; i < count; ++i) {
      second = std::min(second, static_cast<int32_t>((sums[i] - least - 1) & INT32_MAX));
      ties += sums[i] == least ? 1 : 0;
    }
    const uint64_t sum = least + (ties > 1 ? 0 : uint64_t{1} + second);
    most = static_cast<uint32_t>(std::min<uint64_t>(sum + (sum >> 19), most));
    bound = std::min(bound, most);
  }
  for (int i = 0; i < count && least <= bound; ++i) {
    if (sums[i] > bound || !mask.allows(query, firstRow + i)) continue;
    collector.offer(IsFloat ? detail::floatOfBits(sums[i]) : static_cast<float>(sums[i]),
                    firstRow + i);
    bound = std::min(boundOf(), most);
  }
}

void scanInTiles(const Problem& problem, const Collector& fresh,
                 const std::function<void(int, std::vector<Key>&)>& done) {
  const TileKernel& kernel = bestKernel();
  const Encoder encoder(problem, kernel);
  const Panels train(problem.train, encoder);
  const int queries = problem.query.size();
  const int words = encoder.words();
  // A block of queries shares each tile while that is in the cache.
  const int blockSize =
      std::clamp(roundUp(queries / cv::getNumThreads(), kTileQueries), kTileQueries, 64);
  detail::parallelFor(
      divUp(queries, blockSize),
      [&](int block) {
        const int first = block * blockSize;
        const int count = std::min(blockSize, queries - first);
        std::vector<uint32_t> encoded(detail::offsetOf(blockSize, words));
        std::vector<uint32_t> terms(blockSize);
        for (int i = 0; i < count; ++i)
          terms[i] = encoder.encode(problem.query, first + i, true, &encoded[i * words]);
        std::vector<Collector> collectors(count, fresh);
        TileSums out;
        for (int row = 0; row < problem.train.size(); row += kTileRows) {
          const int rows = std::min(kTileRows, problem.train.size() - row);
          for (int four = 0; four < count; four += kTileQueries) {
            kernel.measure(encoder.arithmetic,
                           {&encoded[four * words], &terms[four],
                            &train.words[row / kPanelRows * train.panelWords], &train.terms[row],
                            words, divUp(rows, kPanelRows)},
                           out);
            for (int i = 0; i < std::min(kTileQueries, count - four); ++i) {
              (encoder.isFloat() ? collect<true>
                                 : collect<false>)(out.sums[i], out.least[i], first + four + i, row,
                                                   rows, problem.mask, collectors[four + i]);
            }
          }
        }
        for (int i = 0; i < count; ++i) done(first + i, collectors[i].sorted());
      },
      rangesFor(valuesOf(problem)));
}

}  // namespace

Collector::Collector(Norm norm, size_t most, float radius)
    : norm_(norm),
      most_(most),
      radius_(radius),
      bound_(
          std::min((norm == Norm::L2 ? radius * radius : radius) * 1.000001F + FLT_MIN, FLT_MAX)) {}

void Collector::offer(float sum, int row) {
  const float distance = distanceOf(sum, norm_);
  const Key key = keyOf(distance, row);
  if (key == kNoMatch || distance > radius_) return;
  if (keys_.size() == most_) {
    if (key > keys_.front()) return;
    std::pop_heap(keys_.begin(), keys_.end());
    keys_.back() = key;
    std::push_heap(keys_.begin(), keys_.end());
  } else {
    keys_.reserve(2);
    keys_.push_back(key);
    if (keys_.size() < most_) return;
    std::make_heap(keys_.begin(), keys_.end());
  }
  // A little above the worst one's sum, which its rounded root no longer tells exactly.
  const float worst = matchOf(0, keys_.front()).distance;
  bound_ = std::min((norm_ == Norm::L2 ? worst * worst : worst) * 1.000001F, FLT_MAX);
}

std::vector<Key>& Collector::sorted() {
  std::sort(keys_.begin(), keys_.end());
  return keys_;
}

float sumOf(const Descriptors& query, int queryRow, const Descriptors& train, int trainRow,
            Norm norm) {
  const uint8_t* a = query.rows.row(queryRow);
  const uint8_t* b = train.rows.row(trainRow);
  const int cols = query.rows.cols;
  if (norm == Norm::Hamming) return static_cast<float>(cv::hal::normHamming(a, b, cols));
  if (norm == Norm::Hamming2) return static_cast<float>(cv::hal::normHamming(a, b, cols, 2));
  if (query.isFloat) {
    const auto* x = reinterpret_cast<const float*>(a);
    const auto* y = reinterpret_cast<const float*>(b);
    return norm == Norm::L1 ? cv::hal::normL1_(x, y, cols) : cv::hal::normL2Sqr_(x, y, cols);
  }
  if (norm == Norm::L1) return static_cast<float>(cv::hal::normL1_(a, b, cols));
  int squares = 0;
  for (int i = 0; i < cols; ++i) {
    const auto difference = static_cast<int16_t>(a[i] - b[i]);
    squares += difference * difference;
  }
  return static_cast<float>(squares);
}

void scan(const Problem& problem, const Collector& collector,
          const std::function<void(int, std::vector<Key>&)>& done) {
  // Fewer queries would not repay transposing the train set.
  constexpr int kLeastForTiles = 16;
  const int queries = problem.query.size();
  if (queries >= kLeastForTiles) return scanInTiles(problem, collector, done);
  detail::parallelFor(
      queries,
      [&](int query) {
        Collector mine = collector;
        for (int row = 0; row < problem.train.size(); ++row) {
          if (!problem.mask.allows(query, row)) continue;
          const float sum = sumOf(problem.query, query, problem.train, row, problem.norm);
          if (sum <= mine.bound()) mine.offer(sum, row);
        }
        done(query, mine.sorted());
      },
      rangesFor(4 * valuesOf(problem)));
}

}  // namespace annex::match::cpu
