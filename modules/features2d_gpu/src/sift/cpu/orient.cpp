#include <algorithm>
#include <array>
#include <mutex>

#include <opencv2/core.hpp>

#include "sift/cpu/gradients.hpp"
#include "sift/cpu/stages.hpp"
#include "sift/keypoint_math.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::sift::cpu {
namespace {

using Histogram = std::array<float, kAngleBins>;

Histogram voteForAngles(const Plane& plane, const Extremum& extremum, Gradients& gradients) {
  const AngleWindow window(extremum, plane);
  const float decay = -1 / (2 * window.sigma * window.sigma);
  gradients.reset(static_cast<size_t>(window.width) * window.height);
  for (int dy = window.top; dy < window.top + window.height; ++dy) {
    gradients.addRow(plane, extremum.row, extremum.col, dy, window.left, window.width, decay);
  }
  gradients.finish();

  Histogram votes{};
  for (int i = 0; i < gradients.size(); ++i) {
    votes[wrappedBin(cvRound(gradients.angles()[i] * (kAngleBins / 360.0F)))] +=
        gradients.weights()[i];
  }
  return votes;
}

void addPeaks(const Histogram& votes, const Extremum& extremum, std::vector<Keypoint>& points) {
  Histogram smoothed{};
  for (int bin = 0; bin < kAngleBins; ++bin) smoothed[bin] = smoothedVotes(votes.data(), bin);
  const float highest = *std::max_element(smoothed.begin(), smoothed.end());
  for (int bin = 0; bin < kAngleBins; ++bin) {
    const float angle = peakAngle(smoothed.data(), bin, highest);
    if (angle >= 0) points.push_back(keypointOf(extremum, angle));
  }
}

}  // namespace

std::vector<Keypoint> assignAngles(const ScaleSpace& space, const std::vector<Extremum>& extrema,
                                   bool upright) {
  std::vector<Keypoint> all;
  std::mutex mutex;
  const auto orient = [&](int first, int end) {
    Gradients gradients;
    std::vector<Keypoint> points;
    for (int i = first; i < end; ++i) {
      const Extremum& extremum = extrema[i];
      if (upright) {
        points.push_back(keypointOf(extremum, 0));
      } else {
        addPeaks(voteForAngles(space.planeOf(extremum.octave), extremum, gradients), extremum,
                 points);
      }
    }
    const std::scoped_lock lock(mutex);
    all.insert(all.end(), points.begin(), points.end());
  };
  detail::parallelForRanges(static_cast<int>(extrema.size()), orient, 8 * cv::getNumThreads());
  return all;
}

}  // namespace annex::sift::cpu
