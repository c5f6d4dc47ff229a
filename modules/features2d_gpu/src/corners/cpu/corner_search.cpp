// The corner search on the CPU. Each thread takes bands of rows from the pixels to the local
// maxima, so that no whole image of gradients or responses is stored. It rounds where the kernel in
// cuda/corner_response.cuh does.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include <opencv2/core.hpp>

#include <annex/detail/corner_search.hpp>
#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>

namespace annex::detail {
namespace {

// The local maxima of some rows, and the largest allowed response in them.
struct Maxima {
  float threshold(const CornerSearch& search) const {
    return static_cast<float>(floatOfBits(largest) * search.qualityLevel);
  }

  std::vector<uint64_t> keys;  // the response's bits above y << 16 | x
  uint32_t largest = 0;        // bits
};

// The last `count` rows of an image that is made from the top down.
class RowRing {
 public:
  RowRing(int count, int width) : rows_(count, width) {}
  float* operator[](int y) { return rows_[(y + rows_.rows) % rows_.rows]; }

 private:
  cv::Mat_<float> rows_;
};

// Fuses says whether the CPU has a fused multiply-add.
template <bool Fuses>
class BandScan {
 public:
  explicit BandScan(const CornerSearch& search)
      : search_(search),
        cols_(search.image.cols),
        padded_(cols_ + search.blockSize - 1),
        pixels_(cols_ + 2 * search.radius),
        filtered_(2 * search.radius + 1, 2 * cols_),
        products_(search.blockSize + 1, 3 * padded_),
        columnSums_(size_t{3} * padded_),
        blockSums_(size_t{3} * padded_),
        responses_(3, cols_),
        isMaximum_(cols_) {}

  void run(int first, int end, Maxima& found) {
    const int rows = search_.image.rows;
    const int top = std::max(first - 1, 0);
    nextProducts_ = std::max(top - search_.blockSize / 2, 0);
    nextFiltered_ = nextProducts_ - search_.radius;
    for (int y = top; y < std::min(end + 1, rows); ++y) {
      respond(y);
      if (y >= first && y < end) raiseLargest(y, found);
      if (y > std::max(first, 1)) listMaxima(y - 1, found);
    }
  }

 private:
  static float multiplyAdd(float a, float b, float c) {
    return Fuses ? std::fma(a, b, c) : a * b + c;
  }

  template <typename Pixel>
  void loadPixels(int y) {
    const auto* row = reinterpret_cast<const Pixel*>(search_.image.rowAt(y));
    float* pixels = pixels_.data() + search_.radius;
    std::copy_n(row, cols_, pixels);
    for (int i = 1; i <= search_.radius; ++i) {
      pixels[-i] = row[search_.image.colAt(-i)];
      pixels[cols_ - 1 + i] = row[search_.image.colAt(cols_ - 1 + i)];
    }
  }

  // The derivative along a row, and behind it the smoothed row.
  void filterRow(int y) {
    search_.isFloat ? loadPixels<float>(y) : loadPixels<uint8_t>(y);
    const int cols = cols_;
    float* sums = filtered_[y];
    std::fill_n(sums, 2 * cols, 0.0F);
    for (int i = 0; i <= 2 * search_.radius; ++i) {
      const float* pixels = &pixels_[i];
      const float derivative = search_.derivative[i];
      const float smoothing = search_.smoothing[i];
      for (int x = 0; x < cols; ++x) {
        sums[x] = multiplyAdd(derivative, pixels[x], sums[x]);
        sums[cols + x] = multiplyAdd(smoothing, pixels[x], sums[cols + x]);
      }
    }
  }

  // The gradient's products xx, xy and yy, one behind the other and each with a reflected border.
  void multiplyGradients(int y) {
    const int radius = search_.radius;
    const int cols = cols_;
    const int before = search_.blockSize / 2;
    while (nextFiltered_ <= y + radius) filterRow(nextFiltered_++);
    float* xx = products_[y] + before;
    float* xy = xx + padded_;
    float* yy = xy + padded_;
    const float* middle = filtered_[y];
    const float central = search_.smoothing[radius];
    for (int x = 0; x < cols; ++x) xx[x] = middle[x] * central;
    std::fill_n(yy, cols, 0.0F);
    for (int i = 1; i <= radius; ++i) {
      const float* above = filtered_[y - i];
      const float* below = filtered_[y + i];
      const float smoothing = search_.smoothing[radius + i];
      const float derivative = search_.derivative[radius + i];
      for (int x = 0; x < cols; ++x) xx[x] = multiplyAdd(above[x] + below[x], smoothing, xx[x]);
      for (int x = 0; x < cols; ++x)
        yy[x] = multiplyAdd(below[cols + x] - above[cols + x], derivative, yy[x]);
    }
    for (int x = 0; x < cols; ++x) {
      xy[x] = xx[x] * yy[x];
      xx[x] *= xx[x];
      yy[x] *= yy[x];
    }
    for (float* row : {xx, xy, yy}) {
      for (int x = -before; x < 0; ++x) row[x] = row[reflected(x, cols)];
      for (int x = cols; x < padded_ - before; ++x) row[x] = row[reflected(x, cols)];
    }
  }

  // Sums the products over each pixel's block, in double as OpenCV does.
  void sumBlocks(int y) {
    const int block = search_.blockSize;
    const int rows = search_.image.rows;
    const int width = 3 * padded_;
    while (nextProducts_ < std::min(y + block / 2 + 1, rows)) multiplyGradients(nextProducts_++);
    double* columns = columnSums_.data();
    std::copy_n(products_[reflected(y - block / 2, rows)], width, columns);
    for (int i = 1; i < block; ++i) {
      const float* row = products_[reflected(y + i - block / 2, rows)];
      for (int x = 0; x < width; ++x) columns[x] += row[x];
    }
    double* sums = blockSums_.data();
    std::copy_n(columns, width, sums);
    for (int i = 1; i < block; ++i) {
      for (int x = 0; x < width - i; ++x) sums[x] += columns[x + i];
    }
  }

  void respond(int y) {
    sumBlocks(y);
    const auto fill = [cols = cols_, padded = padded_, sums = blockSums_.data(),
                       row = responses_[y]](auto responseOf) {
      for (int x = 0; x < cols; ++x)
        row[x] = responseOf(static_cast<float>(sums[x]), static_cast<float>(sums[padded + x]),
                            static_cast<float>(sums[2 * padded + x]));
    };
    if (search_.usesHarris) {
      return fill([k = search_.k](float xx, float xy, float yy) {
        return xx * yy - xy * xy - k * ((xx + yy) * (xx + yy));
      });
    }
    fill([](float xx, float xy, float yy) {
      const float half = 0.5F * xx - 0.5F * yy;
      return 0.5F * xx + 0.5F * yy - std::sqrt(xy * xy + half * half);
    });
  }

  void raiseLargest(int y, Maxima& found) {
    const float* row = responses_[y];
    const auto bitsAt = [row](int x) { return row[x] > 0 ? bitsOf(row[x]) : 0U; };
    uint32_t largest = found.largest;
    if (search_.mask.data == nullptr) {
      for (int x = 0; x < cols_; ++x) largest = std::max(largest, bitsAt(x));
    } else {
      const uint8_t* allowed = &search_.mask(y, 0);
      for (int x = 0; x < cols_; ++x) largest = std::max(largest, allowed[x] != 0 ? bitsAt(x) : 0U);
    }
    found.largest = largest;
  }

  // The threshold can only rise, so what is below it now is not needed.
  void listMaxima(int y, Maxima& found) {
    const float* rows[] = {responses_[y - 1], responses_[y], responses_[y + 1]};
    const float threshold = found.threshold(search_);
    const int last = cols_ - 1;
    uint8_t* isMaximum = isMaximum_.data();
    for (int x = 1; x < last; ++x) {
      float most = 0;
      for (const float* row : rows)
        most = std::max(std::max(std::max(most, row[x - 1]), row[x]), row[x + 1]);
      isMaximum[x] = rows[1][x] > threshold && rows[1][x] >= most ? 1 : 0;
    }
    for (const uint8_t* next = isMaximum;; ++next) {
      next = static_cast<const uint8_t*>(std::memchr(next, 1, isMaximum + cols_ - next));
      if (next == nullptr) return;
      const auto x = static_cast<int>(next - isMaximum);
      if (search_.mask.data == nullptr || search_.mask(y, x) != 0)
        found.keys.push_back(static_cast<uint64_t>(bitsOf(rows[1][x])) << 32 |
                             static_cast<uint32_t>(y) << 16 | x);
    }
  }

  const CornerSearch& search_;
  int cols_;
  int padded_;
  std::vector<float> pixels_;
  RowRing filtered_;
  RowRing products_;
  std::vector<double> columnSums_;
  std::vector<double> blockSums_;
  RowRing responses_;
  std::vector<uint8_t> isMaximum_;
  int nextFiltered_ = 0;
  int nextProducts_ = 0;
};

#ifdef __x86_64__
[[gnu::target("avx2,fma"), gnu::flatten]] void scanBandWithAvx2(const CornerSearch& search,
                                                                int first, int end, Maxima& found) {
  BandScan<true>(search).run(first, end, found);
}
#endif

void scanBand(const CornerSearch& search, int first, int end, Maxima& found) {
#ifdef __x86_64__
  if (cpuHas(InstructionSet::Avx2)) return scanBandWithAvx2(search, first, end, found);
  BandScan<false>(search).run(first, end, found);
#else
  BandScan<true>(search).run(first, end, found);
#endif
}

// The keys of the local maxima above the threshold, in no order.
std::vector<uint64_t> candidatesOf(const CornerSearch& search) {
  constexpr int kLeastBandPixels = 1 << 14;
  const ImagePlane& image = search.image;
  // A band also computes about a block of its neighbours' rows.
  const int leastRows = std::max(4 * (search.blockSize + 3), kLeastBandPixels / image.cols);
  Maxima all;
  std::mutex mutex;
  const auto scan = [&](int first, int end) {
    Maxima own;
    scanBand(search, first, end, own);
    const std::scoped_lock lock(mutex);
    all.keys.insert(all.keys.end(), own.keys.begin(), own.keys.end());
    all.largest = std::max(all.largest, own.largest);
  };
  parallelForRanges(image.rows, scan, std::clamp(image.rows / leastRows, 1, cv::getNumThreads()));
  const auto isWeak = [threshold = all.threshold(search)](uint64_t key) {
    return !(floatOfBits(key >> 32) > threshold);
  };
  all.keys.erase(std::remove_if(all.keys.begin(), all.keys.end(), isWeak), all.keys.end());
  return std::move(all.keys);
}

// The corners taken so far, listed by cells that are at least as wide as the least distance.
class TakenCorners {
 public:
  TakenCorners(const ImagePlane& image, double minDistance)
      : side_(std::max(static_cast<int>(std::ceil(minDistance)), kLeastSide)),
        squaredDistance_(minDistance * minDistance),
        newest_(image.rows / side_ + 3, image.cols / side_ + 3, -1) {}

  void addUnlessCrowded(const Corner& corner) {
    const cv::Point cell(static_cast<int>(corner.x) / side_ + 1,
                         static_cast<int>(corner.y) / side_ + 1);
    for (int near = 0; near < 9 && squaredDistance_ > 1; ++near) {
      for (int i = newest_(cell.y + near / 3 - 1, cell.x + near % 3 - 1); i >= 0; i = older_[i]) {
        const double dx = corners[i].x - corner.x;
        const double dy = corners[i].y - corner.y;
        if (dx * dx + dy * dy < squaredDistance_) return;
      }
    }
    older_.push_back(std::exchange(newest_(cell), static_cast<int>(corners.size())));
    corners.push_back(corner);
  }

  std::vector<Corner> corners;

 private:
  static constexpr int kLeastSide = 4;

  int side_;
  double squaredDistance_;
  cv::Mat_<int> newest_;  // with a border of empty cells
  std::vector<int> older_;
};

}  // namespace

std::vector<Corner> CornerSearch::runOnCpu(int capacity) const {
  std::vector<uint64_t> keys = candidatesOf(*this);
  TakenCorners taken(image, minDistance);
  const auto wanted = [&] { return capacity - static_cast<ptrdiff_t>(taken.corners.size()); };
  // Most candidates are never reached, so they are sorted in growing parts.
  ptrdiff_t part = capacity;
  for (auto next = keys.begin(); next != keys.end() && wanted() > 0;) {
    const auto end = next + std::min(part *= 2, keys.end() - next);
    std::nth_element(next, end - 1, keys.end(), std::greater<>());
    std::sort(next, end, std::greater<>());
    for (; next != end && wanted() > 0; ++next)
      taken.addUnlessCrowded({static_cast<float>(*next & 0xffff),
                              static_cast<float>(*next >> 16 & 0xffff), floatOfBits(*next >> 32)});
  }
  return std::move(taken.corners);
}

}  // namespace annex::detail
