#include "corpus.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "centring.hpp"

#ifdef ANNEX_WITH_CUDA
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>

#include "cuda/emissions/kernels.hpp"
#endif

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

// The first column of a frame whose value is not allowed, or -1.
int firstRefusedColumn(Family family, const cv::Mat& rows, int y, int symbolCount) {
  for (int x = 0; x < rows.cols; ++x) {
    if (isRefused(family, rows.ptr<float>(y)[x], symbolCount)) return x;
  }
  return -1;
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

cv::Mat Corpus::gatheredOnHost(const std::vector<int>& indices) const {
  const auto all = detail::viewOf<const float>(block_);
  cv::Mat rows(static_cast<int>(indices.size()), all.cols, CV_32F);
#ifdef ANNEX_WITH_CUDA
  if (onGpu()) {
    detail::Context& context = detail::contextOf(stream_);
    const detail::DeviceScope scope(context.device());
    const GpuMat gathered(rows.size(), CV_32F, stream_);
    cuda::gather(all, detail::Array<int>(context, indices).data(), detail::viewOf<float>(gathered),
                 detail::cudaStreamOf(context));
    gathered.download(rows, stream_);
    return rows;
  }
#endif
  for (int y = 0; y < rows.rows; ++y)
    std::copy_n(all.row(indices[y]), all.cols, rows.ptr<float>(y));
  return rows;
}

int Corpus::firstRefusedFrame(cv::Range range, int symbolCount) const {
#ifdef ANNEX_WITH_CUDA
  if (onGpu()) {
    detail::Context& context = detail::contextOf(stream_);
    const detail::DeviceScope scope(context.device());
    const detail::Indices first(context, std::vector<uint32_t>{UINT32_MAX});
    cuda::findRefused(family_,
                      detail::viewOf<const float>(block_).rowRange(range.start, range.size()),
                      symbolCount, first.data(), detail::cudaStreamOf(context));
    const auto found = static_cast<int>(first.back());
    return found < 0 ? -1 : range.start + found;
  }
#endif
  constexpr size_t kValuesPerThread = 1 << 16;
  const cv::Mat rows = rowsOnHost(range);
  const auto isBad = [&](int y) { return firstRefusedColumn(family_, rows, y, symbolCount) >= 0; };
  std::atomic<bool> anyIsBad = false;
  detail::parallelFor(
      rows.rows,
      [&](int y) {
        if (isBad(y)) anyIsBad = true;
      },
      static_cast<int>(detail::divUp(rows.total(), kValuesPerThread)));
  if (!anyIsBad) return -1;
  int y = 0;
  while (!isBad(y)) ++y;
  return range.start + y;
}

void Corpus::check(cv::Range range, int symbolCount) const {
  const int y = range.empty() ? -1 : firstRefusedFrame(range, symbolCount);
  if (y < 0) return;
  const cv::Mat frame = rowsOnHost({y, y + 1});
  const int x = firstRefusedColumn(family_, frame, 0, symbolCount);
  const auto owner = std::upper_bound(offsets_.begin(), offsets_.end(), y) - 1;
  const std::string place = detail::concat("HMM: row ", y, " of observations (frame ", y - *owner,
                                           " of sequence ", owner - offsets_.begin(), ") has ");
  if (family_ == Family::Categorical) {
    detail::reject(place, "the symbol ", frame.at<int>(x), " but symbols go from 0 to ",
                   symbolCount - 1);
  }
  detail::reject(place, frame.at<float>(x), " in column ", x, " but must be ",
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
  constexpr int kValuesPerDownload = 1 << 23;
  const int rows = std::max(kValuesPerDownload / std::max(block_.cols, 1), 1);
  int sequence = 0;
  cv::Mat part;
  for (int first = 0; first < frames(); first += part.rows) {
    part = rowsOnHost({first, first + std::min(rows, frames() - first)});
    for (int y = 0; y < part.rows; ++y) {
      if (first + y == offsets_[sequence + 1]) ++sequence;
      visit(sequence, first + y - offsets_[sequence], part.ptr(y));
    }
  }
}

}  // namespace annex::hmm
