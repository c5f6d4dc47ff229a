#include "corpus.hpp"

#include <algorithm>
#include <cmath>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

namespace annex::hmm {
namespace {

using detail::require;

bool holdsIntegers(int depth) {
  return depth == CV_8U || depth == CV_8S || depth == CV_16U || depth == CV_16S || depth == CV_32S;
}

cv::Mat framesOnHost(cv::InputArray observations, bool areSymbols) {
  require(observations.dims() <= 2, "HMM: observations has ", observations.dims(),
          " dimensions but may have 2 at most");
  const cv::Mat frames = observations.getMat();
  const bool isList = detail::isList(observations) || (areSymbols && frames.rows == 1);
  return frames.reshape(1, isList ? static_cast<int>(frames.total()) : frames.rows);
}

// The first column that `allowed` refuses, or -1.
template <typename T, typename Allowed>
int firstRefused(const cv::Mat& rows, int y, Allowed allowed) {
  const T* row = rows.ptr<T>(y);
  const T* found = std::find_if_not(row, row + rows.cols, allowed);
  return found == row + rows.cols ? -1 : static_cast<int>(found - row);
}

}  // namespace

std::vector<int> offsetsOf(cv::InputArray lengths, Stream& stream) {
  std::vector<int> offsets{0};
  if (lengths.empty()) return offsets;
  const cv::Mat list = detail::onHost(lengths, stream);
  require(list.type() == CV_32S && list.dims <= 2 && (list.rows == 1 || list.cols == 1),
          "HMM: lengths must be one row or column of int (CV_32SC1)");
  for (int i = 0; i < static_cast<int>(list.total()); ++i) {
    const int length = list.at<int>(i);
    require(length > 0, "HMM: lengths[", i, "] is ", length, " but must be at least 1");
    require(length <= kMaxFrames - offsets.back(), "HMM: at lengths[", i,
            "] the frames pass the limit of ", kMaxFrames);
    offsets.push_back(offsets.back() + length);
  }
  return offsets;
}

Corpus::Corpus(cv::InputArray observations, cv::InputArray lengths, const Model& model,
               Stream& stream)
    : stream_(stream), family_(model.family()), offsets_(offsetsOf(lengths, stream)) {
  if (!observations.empty()) {
    const bool areSymbols = family_ == Family::Categorical;
    const int type = areSymbols ? CV_32S : CV_32F;
    const bool onDevice = detail::onDevice(observations);
    const bool usable =
        onDevice ? observations.type() == type : !areSymbols || holdsIntegers(observations.depth());
    if (!usable) {
      detail::reject("HMM: observations is ", cv::typeToString(observations.type()),
                     " but must be ", cv::typeToString(type));
    }
    if (onDevice) {
      device_ = detail::acquireInput(observations, stream, "HMM: observations");
      block_ = detail::blockOf(device_);
      if (areSymbols && block_.rows == 1) block_ = {block_.data, 4, block_.cols, 1, 4};
    } else {
      host_ = given_ = framesOnHost(observations, areSymbols);
      if (given_.type() != type) given_.convertTo(host_, type);
      block_ = detail::blockOf(host_);
    }
    require(model.columns() == 0 || block_.cols == model.columns(), "HMM: observations has ",
            block_.cols, " columns but the model takes ", model.columns());
    detail::requireRange("HMM", "the number of frames", frames(), 1, kMaxFrames);
    if (lengths.empty()) offsets_.push_back(frames());
  }
  require(offsets_.back() == frames(), "HMM: the lengths add up to ", offsets_.back(),
          " but observations has ", frames(), " rows");
}

cv::Mat Corpus::rowsOnHost(cv::Range range) const {
  const int type = family_ == Family::Categorical ? CV_32S : CV_32F;
  uint8_t* data = block_.data + block_.step * range.start;
  if (!onGpu()) return {range.size(), block_.cols, type, data, block_.step};
  cv::Mat rows;
  GpuMat(range.size(), block_.cols, type, data, block_.step).download(rows, stream_);
  return rows;
}

void Corpus::forEachPart(cv::Range range,
                         const std::function<void(const cv::Mat&, int)>& visit) const {
  constexpr int kPartValues = 1 << 23;
  cv::Mat part;
  for (int first = range.start; first < range.end; first += part.rows) {
    const int rows = std::clamp(kPartValues / block_.cols, 1, range.end - first);
    part = rowsOnHost({first, first + rows});
    visit(part, first);
  }
}

void Corpus::check(cv::Range range, int symbolCount) const {
  const auto isSymbol = [&](int value) { return symbolRowOf(value, symbolCount) >= 0; };
  const auto isNumber = [&](float value) { return isAllowed(family_, value); };
  forEachPart(range, [&](const cv::Mat& part, int first) {
    const bool areSymbols = family_ == Family::Categorical;
    for (int y = 0; y < part.rows; ++y) {
      const int x = areSymbols ? firstRefused<int>(part, y, isSymbol)
                               : firstRefused<float>(part, y, isNumber);
      if (x < 0) continue;
      const auto owner = std::upper_bound(offsets_.begin(), offsets_.end(), first + y) - 1;
      const std::string place =
          detail::concat("HMM: row ", first + y, " of observations (frame ", first + y - *owner,
                         " of sequence ", owner - offsets_.begin(), ") has ");
      if (areSymbols) {
        detail::reject(place, "the symbol ", part.at<int>(y, x), " but symbols go from 0 to ",
                       symbolCount - 1);
      }
      detail::reject(place, part.at<float>(y, x), " in column ", x, " but must be ",
                     family_ == Family::Poisson    ? "a count: 0, 1, 2 and so on"
                     : family_ == Family::Supplied ? "a finite float or -inf"
                                                   : "a finite float");
    }
  });
}

void Corpus::requireResolved(double leastDeviation) const {
  constexpr double kLargestShare = 0.01;
  if (given_.empty() || (given_.depth() != CV_64F && given_.depth() != CV_32S)) return;
  std::vector<double> low(given_.cols, HUGE_VAL);
  std::vector<double> high(given_.cols, -HUGE_VAL);
  std::vector<double> rounding(given_.cols);
  for (int y = 0; y < given_.rows; ++y) {
    for (int x = 0; x < given_.cols; ++x) {
      const double value =
          given_.depth() == CV_64F ? given_.at<double>(y, x) : given_.at<int>(y, x);
      low[x] = std::min(low[x], value);
      high[x] = std::max(high[x], value);
      rounding[x] = std::max(rounding[x], std::abs(value - host_.at<float>(y, x)));
    }
  }
  for (int x = 0; x < given_.cols; ++x) {
    const double range = high[x] - low[x];
    require(range <= leastDeviation || rounding[x] <= kLargestShare * range, "HMM: column ", x,
            " of observations varies by only ", range, " around ", low[x],
            ", which float cannot resolve; subtract its offset");
  }
}

void Corpus::forEachFrame(const std::function<void(int, int, const void*)>& visit) const {
  int sequence = 0;
  forEachPart({0, frames()}, [&](const cv::Mat& part, int first) {
    for (int y = 0; y < part.rows; ++y) {
      if (first + y == offsets_[sequence + 1]) ++sequence;
      visit(sequence, first + y - offsets_[sequence], part.ptr(y));
    }
  });
}

}  // namespace annex::hmm
