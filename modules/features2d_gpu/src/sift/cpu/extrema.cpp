#include <algorithm>
#include <cstring>
#include <mutex>
#include <tuple>

#include <opencv2/core.hpp>

#include "sift/cpu/stages.hpp"
#include "sift/extremum_math.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::sift::cpu {
namespace {

// Marks the pixels of a row that pass the threshold and are extreme among their four nearest
// neighbours. The loop has no branch, so that it vectorises.
void markCandidates(const Plane& layer, int y, float threshold, uint8_t* __restrict marks) {
  const float* below = layer.row(y);
  const float* above = below + layer.area();
  const ptrdiff_t pitch = layer.pitch;
  const ptrdiff_t end = layer.width - kBorder;
  const auto dog = [&](ptrdiff_t at) { return above[at] - below[at]; };
  for (ptrdiff_t x = kBorder; x < end; ++x) {
    const float value = dog(x);
    const float high =
        greater(greater(dog(x - 1), dog(x + 1)), greater(dog(x - pitch), dog(x + pitch)));
    const float low =
        lesser(lesser(dog(x - 1), dog(x + 1)), lesser(dog(x - pitch), dog(x + pitch)));
    marks[x] = static_cast<uint8_t>((int{value > threshold} & int{value >= high}) |
                                    (int{value < -threshold} & int{value <= low}));
  }
}

void searchRows(const ScaleSpace& space, const Thresholds& thresholds, int octave,
                const cv::Range& rows, std::vector<Extremum>& found) {
  std::vector<uint8_t> marks(space.octaves[octave].width);
  const auto nextMark = [&](int from) {
    const void* mark = std::memchr(&marks[from], 1, marks.size() - from);
    return mark == nullptr ? -1
                           : static_cast<int>(static_cast<const uint8_t*>(mark) - marks.data());
  };
  for (int y = rows.start; y < rows.end; ++y) {
    for (int layer = 1; layer <= space.layers; ++layer) {
      const Plane plane = space.plane(octave, layer);
      markCandidates(plane, y, thresholds.pixel, marks.data());
      for (int x = nextMark(0); x >= 0; x = nextMark(x + 1)) {
        Extremum extremum{};
        if (isExtremum(Neighbourhood(plane, y, x)) &&
            refineExtremum(space, thresholds, octave, layer, y, x, extremum)) {
          found.push_back(extremum);
        }
      }
    }
  }
}

}  // namespace

std::vector<Extremum> findExtrema(const ScaleSpace& space, const Thresholds& thresholds) {
  std::vector<Extremum> all;
  std::mutex mutex;
  for (int octave = 0; octave < space.octaveCount; ++octave) {
    const auto search = [&](int first, int end) {
      std::vector<Extremum> found;
      searchRows(space, thresholds, octave, {kBorder + first, kBorder + end}, found);
      const std::scoped_lock lock(mutex);
      all.insert(all.end(), found.begin(), found.end());
    };
    detail::parallelForRanges(space.octaves[octave].height - 2 * kBorder, search);
  }

  const auto pixelOf = [](const Extremum& e) {
    return std::tuple(e.octave & 0xffff, e.row, e.col);
  };
  std::sort(all.begin(), all.end(), [&](auto& a, auto& b) { return pixelOf(a) < pixelOf(b); });
  all.erase(std::unique(all.begin(), all.end(),
                        [&](auto& a, auto& b) { return pixelOf(a) == pixelOf(b); }),
            all.end());
  return all;
}

}  // namespace annex::sift::cpu
