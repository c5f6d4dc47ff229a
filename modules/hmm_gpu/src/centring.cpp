#include "centring.hpp"

#include <cfloat>
#include <set>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "quantile.hpp"

#ifdef ANNEX_WITH_CUDA
#include <annex/detail/cuda/runtime.hpp>

#include "cuda/emissions/kernels.hpp"
#endif

namespace annex::hmm {
namespace {

// 0 unless the values lie close together and far from 0. It is a float, so that a value that was
// one before, such as a 0 that marks a gap, mostly stays one.
double centreOfColumn(std::vector<double> values) {
  constexpr double kFar = 16;  // in median distances from the median
  const auto isUnusable = [](double value) { return !(std::abs(value) < FLT_MAX); };
  values.erase(std::remove_if(values.begin(), values.end(), isUnusable), values.end());
  if (values.empty()) return 0;
  const double median = quantileOf(values, 0.5);
  for (double& value : values) value = std::abs(value - median);
  return std::abs(median) > kFar * quantileOf(values, 0.5) ? static_cast<float>(median) : 0;
}

double deviationOf(const Model& model, int component, int d) {
  return std::sqrt(
      model.covariances.at<double>(component, model.isFull() ? d * (model.dims() + 1) : d));
}

cv::Mat shiftedRows(const cv::Mat& rows, const cv::Mat& centre, double sign) {
  if (centre.empty() || rows.cols != centre.cols) return rows;
  return rows + cv::repeat(centre, rows.rows, 1) * sign;
}

}  // namespace

cv::Mat centreOf(const cv::Mat_<double>& sample, const Model& model) {
  if (!model.isGaussian()) return {};
  cv::Mat_<double> centre(1, sample.cols);
  for (int d = 0; d < sample.cols; ++d) {
    const cv::Mat_<double> column = sample.col(d);
    centre(d) = centreOfColumn({column.begin(), column.end()});
    // If the means are all nearer to 0, it is they that would lose digits.
    bool isNear = model.means.empty();
    for (int c = 0; c < model.means.rows; ++c)
      isNear |= std::abs(model.means.at<double>(c, d) - centre(d)) < std::abs(centre(d)) / 2;
    if (!isNear) centre(d) = 0;
  }
  return cv::countNonZero(centre) > 0 ? centre : cv::Mat();
}

cv::Mat narrowed(const cv::Mat& frames, const cv::Mat& centre) {
  cv::Mat result;
  if (centre.empty()) {
    frames.convertTo(result, CV_32F);
    return result;
  }
  result.create(frames.size(), CV_32F);
  const auto* offsets = centre.ptr<double>();
  detail::parallelFor(frames.rows, [&](int y) {
    auto* row = result.ptr<float>(y);
    for (int x = 0; x < frames.cols; ++x) {
      const double value =
          frames.depth() == CV_64F ? frames.at<double>(y, x) : frames.at<int>(y, x);
      row[x] = static_cast<float>(value - offsets[x]);
    }
  });
  return result;
}

GpuMat narrowedOnGpu(const GpuMat& frames, [[maybe_unused]] const cv::Mat& centre, Stream& stream) {
  const GpuMat result(frames.size(), CV_32F, stream);
#ifdef ANNEX_WITH_CUDA
  const GpuMat offsets(centre, stream);
  const detail::DeviceScope scope(stream.device());
  cuda::narrow(detail::viewOf<const double>(frames), offsets.ptr<double>(),
               detail::viewOf<float>(result), detail::cudaStreamOf(detail::contextOf(stream)));
#endif
  return result;
}

Model shifted(Model model, const cv::Mat& centre, double sign) {
  model.means = shiftedRows(model.means, centre, sign);
  return model;
}

Training shifted(Training training, const cv::Mat& centre, double sign) {
  training.priors.mean = shiftedRows(training.priors.mean, centre, sign);
  return training;
}

void requireResolved(const cv::Mat& frames, const cv::Mat& centre, const Model& model) {
  // Fewer different values may be outliers that have a state to themselves.
  constexpr size_t kLeastBlurred = 8;
  constexpr double kReach = 8;  // in deviations
  // Of a float's resolution. Values that are nearer differ only by the rounding of doubles.
  constexpr double kFinestStep = 1e-5;
  if (!model.isGaussian() || frames.empty() || frames.depth() != CV_64F) return;
  for (int d = 0; d < model.dims(); ++d) {
    const double offset = centre.empty() ? 0 : centre.at<double>(d);
    for (int c = 0; c < model.components(); ++c) {
      const double mean = model.means.at<double>(c, d);
      const double deviation = deviationOf(model, c, d);
      const double resolution = std::abs(mean - offset) * FLT_EPSILON;
      if (resolution < deviation) continue;
      std::set<double> blurred;
      for (int y = 0; y < frames.rows && blurred.size() < kLeastBlurred; ++y) {
        const double value = frames.at<double>(y, d) - offset;
        if (std::abs(value + offset - mean) < std::max(kReach * deviation, resolution) &&
            static_cast<float>(value) != value)
          blurred.insert(std::round(value / (kFinestStep * resolution)));
      }
      detail::require(blurred.size() < kLeastBlurred, "HMM: column ", d, " of observations has ",
                      "values around both ", offset, " and ", mean,
                      ", which is too far apart to resolve a deviation of ", deviation,
                      "; give each of those clusters a model of its own");
    }
  }
}

bool fitsFloats(const Model& model) {
  for (int c = 0; c < model.components(); ++c) {
    for (int d = 0; d < model.dims(); ++d) {
      if (std::abs(model.means.at<double>(c, d)) * FLT_EPSILON > 0.1 * deviationOf(model, c, d))
        return false;
    }
  }
  return true;
}

cv::Mat levelled(const cv::Mat_<double>& supplied, std::vector<double>& peaks) {
  cv::Mat_<float> result(supplied.size());
  peaks.resize(supplied.rows);
  detail::parallelFor(supplied.rows, [&](int y) {
    const double highest = *std::max_element(supplied[y], supplied[y] + supplied.cols);
    peaks[y] = std::isfinite(highest) ? highest : 0;
    for (int x = 0; x < supplied.cols; ++x) {
      const double value = supplied(y, x) - peaks[y];
      result(y, x) =
          static_cast<float>(std::isinf(value) ? value : std::max<double>(value, -FLT_MAX));
    }
  });
  return result;
}

}  // namespace annex::hmm
