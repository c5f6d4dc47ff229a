#include <algorithm>

#include <opencv2/imgproc.hpp>

#include "sift/cpu/stages.hpp"
#include "sift/resample_math.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::sift::cpu {
namespace {

cv::Mat matrixOver(const Plane& plane) {
  return {plane.height, plane.width, CV_32F, plane.data, plane.pitch * sizeof(float)};
}

cv::Mat greyOf(const Image& image) {
  const View<const uint8_t>& view = image.pixels;
  cv::Mat pixels(view.rows, view.cols, CV_8UC(image.channels), const_cast<uint8_t*>(view.data),
                 view.step);
  if (image.channels == 1) return pixels;
  cv::Mat grey;
  cv::cvtColor(pixels, grey, cv::COLOR_BGR2GRAY);
  return grey;
}

void resample(const cv::Mat& grey, const Resampling& resampling, const Plane& out) {
  std::vector<Between> columns;
  columns.reserve(out.width);
  for (int x = 0; x < out.width; ++x) columns.emplace_back(resampling, x, grey.cols);
  const auto resampleRows = [&](int first, int end) {
    std::vector<float> line(grey.cols);
    for (int y = first; y < end; ++y) {
      const Between row(resampling, y, grey.rows);
      std::transform(grey.ptr(row.first), grey.ptr(row.first) + grey.cols, grey.ptr(row.second),
                     line.begin(),
                     [&](float above, float below) { return row.blend(above, below); });
      std::transform(columns.begin(), columns.end(), out.row(y), [&](const Between& column) {
        return column.blend(line[column.first], line[column.second]);
      });
    }
  };
  detail::parallelForRanges(out.height, resampleRows, cv::getNumThreads());
}

// Blurs bands of rows in parallel. A band reads its halo rows from the whole plane, so the split
// changes no value.
void blur(const Plane& source, const Plane& result, const Taps& taps) {
  constexpr int kRowsPerBand = 64;  // fewer would mostly filter their halo
  cv::Mat_<float> kernel(2 * taps.radius + 1, 1);
  for (int i = 0; i < kernel.rows; ++i) kernel(i) = taps.weights[std::abs(i - taps.radius)];
  const auto blurRows = [&](int first, int end) {
    const cv::Range rows(first, end);
    cv::sepFilter2D(matrixOver(source).rowRange(rows), matrixOver(result).rowRange(rows), CV_32F,
                    kernel, kernel);
  };
  detail::parallelForRanges(source.height, blurRows,
                            std::min(cv::getNumThreads(), divUp(source.height, kRowsPerBand)));
}

void halve(const Plane& source, const Plane& result) {
  for (int y = 0; y < result.height; ++y) {
    const float* in = source.row(2 * y);
    float* out = result.row(y);
    for (ptrdiff_t x = 0; x < result.width; ++x) out[x] = in[2 * x];
  }
}

}  // namespace

void buildScaleSpace(const Image& image, const ScaleSpace& space,
                     const std::vector<Taps>& filters) {
  for (int octave = 0; octave < space.octaveCount; ++octave) {
    if (octave == 0) {
      const Plane unblurred = space.plane(0, 1);  // free until the next step
      resample(greyOf(image), space.resampling, unblurred);
      blur(unblurred, space.plane(0, 0), filters[0]);
    } else {
      halve(space.plane(octave - 1, space.layers), space.plane(octave, 0));
    }
    for (int layer = 1; layer < space.layers + 3; ++layer) {
      blur(space.plane(octave, layer - 1), space.plane(octave, layer), filters[layer]);
    }
  }
}

}  // namespace annex::sift::cpu
