#include "corpus.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "centring.hpp"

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
    const bool usable = onDevice ? observations.type() == type ||
                                       (model.hasMeans() && observations.type() == CV_64F)
                                 : !areSymbols || holdsIntegers(observations.depth());
    if (!usable) {
      detail::reject("HMM: observations is ", cv::typeToString(observations.type()),
                     " but must be ", cv::typeToString(type),
                     model.hasMeans() ? " or CV_64FC1" : "");
    }
    if (onDevice) {
      device_ = detail::acquireInput(observations, stream, "HMM: observations");
      block_ = detail::blockOf(device_);
      if (areSymbols && block_.rows == 1) block_ = {block_.data, 4, block_.cols, 1, 4};
    } else {
      host_ = framesOnHost(observations, areSymbols);
      block_ = detail::blockOf(host_);
    }
    require(model.columns() == 0 || block_.cols == model.columns(), "HMM: observations has ",
            block_.cols, " columns but the model takes ", model.columns());
    if (observations.depth() != type) convert(model);
    detail::requireRange("HMM", "the number of frames", frames(), 1, kMaxFrames);
    if (lengths.empty()) offsets_.push_back(frames());
  }
  require(offsets_.back() == frames(), "HMM: the lengths add up to ", offsets_.back(),
          " but observations has ", frames(), " rows");
}

void Corpus::convert(const Model& model) {
  // An even selection of so many frames gives the centre.
  constexpr int kSampled = 255;
  const int stride = detail::divUp(block_.rows, kSampled);
  const auto selection = [&](const auto& mat) {
    return std::decay_t<decltype(mat)>(block_.rows / stride, block_.cols, mat.type(), block_.data,
                                       block_.step * stride);
  };
  if (onGpu()) {
    centre_ = centreOf(detail::onHost(selection(device_), stream_), model);
    device_ = narrowedOnGpu(device_, centre_, stream_);
    block_ = detail::blockOf(device_);
    return;
  }
  given_ = device_.empty() ? host_ : cv::Mat(device_.size(), CV_64F, device_.data, device_.step);
  if (given_.depth() == CV_64F || given_.depth() == CV_32S)
    centre_ = centreOf(selection(given_), model);
  if (family_ == Family::Categorical) {
    given_.convertTo(host_, CV_32S);
  } else {
    const bool isLevelled = family_ == Family::Supplied && given_.depth() == CV_64F;
    host_ = isLevelled ? levelled(given_, peaks_) : narrowed(given_, centre_);
  }
  block_ = detail::blockOf(host_);
}

cv::Mat Corpus::rowsOnHost(cv::Range range) const {
  const int type = family_ == Family::Categorical ? CV_32S : CV_32F;
  uint8_t* data = block_.data + block_.step * range.start;
  if (!onGpu()) return {range.size(), block_.cols, type, data, block_.step};
  cv::Mat rows;
  GpuMat(range.size(), block_.cols, type, data, block_.step).download(rows, stream_);
  return rows;
}

cv::Mat Corpus::runsOnHost(int count, int length) const {
  const int type = family_ == Family::Categorical ? CV_32S : CV_32F;
  const int stride = frames() / count;
  cv::Mat runs;
  if (onGpu() && block_.step == block_.rowBytes()) {
    GpuMat(count, length * block_.cols, type, block_.data, block_.step * stride)
        .download(runs, stream_);
    return runs.reshape(1, count * length);
  }
  runs.create(count * length, block_.cols, type);
  for (int i = 0; i < count; ++i)
    rowsOnHost({i * stride, i * stride + length})
        .copyTo(runs.rowRange(i * length, (i + 1) * length));
  return runs;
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
  forEachPart(range, [&](const cv::Mat& part, int first) { checkPart(part, first, symbolCount); });
}

void Corpus::checkPart(const cv::Mat& part, int first, int symbolCount) const {
  constexpr size_t kValuesPerThread = 1 << 16;
  const bool areSymbols = family_ == Family::Categorical;
  const auto isSymbol = [&](int value) { return symbolRowOf(value, symbolCount) >= 0; };
  const auto isNumber = [&](float value) { return isAllowed(family_, value); };
  const auto refusedIn = [&](int y) {
    return areSymbols ? firstRefused<int>(part, y, isSymbol)
                      : firstRefused<float>(part, y, isNumber);
  };
  std::atomic<bool> isRefused = false;
  detail::parallelFor(
      part.rows,
      [&](int y) {
        if (refusedIn(y) >= 0) isRefused = true;
      },
      static_cast<int>(detail::divUp(part.total(), kValuesPerThread)));
  if (!isRefused) return;
  int y = 0;
  while (refusedIn(y) < 0) ++y;
  const int x = refusedIn(y);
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

Model Corpus::centred(const Model& model) const { return shifted(model, centre_, -1); }

void Corpus::requireResolvedFor(const Model& model) const {
  requireResolved(given_, centre_, model);
}

double Corpus::levelOf(int sequence) const {
  if (peaks_.empty()) return 0;
  return std::accumulate(peaks_.begin() + offsets_[sequence],
                         peaks_.begin() + offsets_[sequence + 1], 0.0);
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
