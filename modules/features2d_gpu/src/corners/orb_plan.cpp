// Every number here is rounded as OpenCV rounds it, since a level that is one pixel wider has other
// corners.
#include "corners/orb_plan.hpp"

#include <numeric>

#include <opencv2/imgproc.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "corners/orb_pattern.hpp"

namespace annex::corners {
namespace {

// Other patches than the learned one, and tests of more than two samples, are drawn with OpenCV's
// seeds.
std::vector<cv::Point> samplePoints(const OrbSettings& settings) {
  std::vector<cv::Point> pool(kOrbSamples);
  cv::RNG places(0x34985739);
  const int half = settings.patchSize / 2;
  for (int i = 0; i < kOrbSamples; ++i) {
    pool[i].x = settings.patchSize == 31 ? kLearnedPattern[2 * i] : places.uniform(-half, half + 1);
    pool[i].y =
        settings.patchSize == 31 ? kLearnedPattern[2 * i + 1] : places.uniform(-half, half + 1);
  }
  if (settings.samplesPerTest == 2) return pool;
  std::vector<cv::Point> points;
  cv::RNG choices(0x12345678);
  for (int count = 0; count < 4 * kOrbBytes * settings.samplesPerTest;) {
    const cv::Point& point = pool[choices.uniform(0, kOrbSamples)];
    if (std::find(points.end() - count % settings.samplesPerTest, points.end(), point) !=
        points.end())
      continue;
    points.push_back(point);
    ++count;
  }
  points.resize(kOrbSamples);
  return points;
}

// The rows near the middle are rounded from the circle, and the others are their mirror image in
// the diagonal.
void appendRoundPatch(int radius, std::vector<int>& tables) {
  const auto rounded = [&](int y) { return cvRound(std::sqrt(radius * radius - y * y)); };
  const int diagonal = cvCeil(static_cast<float>(radius) * std::sqrt(2.0F) / 2);
  std::vector<int> reach(radius + 2);
  for (int y = 0; y <= std::min(diagonal, radius); ++y) reach[y] = rounded(y);
  for (int y = radius, x = 0; y >= diagonal; --y) {
    while (reach[x] == reach[x + 1]) ++x;
    reach[y] = x++;
  }
  tables.insert(tables.end(), reach.begin(), reach.end());
}

void appendTaps(int from, int to, std::vector<int>& tables) {
  const double scale = 1 / (1.0 * to / from);
  for (int i = 0; i < to; ++i) {
    const double place = std::clamp(scale * (i + 0.5) - 0.5, 0.0, from - 1.0);
    tables.push_back(512 * cvFloor(place) + cvRound(256 * (place - std::floor(place))));
  }
}

}  // namespace

void OrbSettings::validate() const {
  detail::requireRange("ORB", "nfeatures", features, 0, 1 << 28);
  detail::require(scaleFactor > 1 && scaleFactor < 1e3, "ORB: scaleFactor is ", scaleFactor,
                  " but must be above 1, and below 1000");
  detail::requireRange("ORB", "nlevels", levels, 1, kMostLevels);
  detail::requireRange("ORB", "edgeThreshold", edge, 0, 4096);
  detail::requireRange("ORB", "firstLevel", firstLevel, 0, kMostLevels);
  detail::requireRange("ORB", "WTA_K", samplesPerTest, 2, 4);
  detail::requireRange("ORB", "scoreType", score, 0, 1);
  detail::requireRange("ORB", "patchSize", patchSize, 2, 255);
}

float OrbSettings::scaleOf(int level) const {
  return static_cast<float>(std::pow(scaleFactor, level - firstLevel));
}

std::vector<int> OrbSettings::quotas() const {
  const auto ratio = static_cast<float>(1 / scaleFactor);
  float share = static_cast<float>(features) * (1 - ratio) /
                (1 - static_cast<float>(std::pow<double>(ratio, levels)));
  std::vector<int> all(levels);
  for (int level = 0; level + 1 < levels; ++level, share *= ratio) all[level] = cvRound(share);
  all.back() = std::max(features - std::accumulate(all.begin(), all.end(), 0), 0);
  return all;
}

std::vector<cv::Size> OrbSettings::levelSizes(cv::Size image) const {
  std::vector<cv::Size> sizes;
  double pixels = 0;
  for (int level = 0; level < levels; ++level) {
    const cv::Size2f size = cv::Size2f(image) * (1 / scaleOf(level));
    pixels += size.area();
    if (!(std::min(size.width, size.height) > 0.5F &&
          std::max(size.width, size.height) <= UINT16_MAX && pixels < 1 << 30))
      detail::reject("ORB: the image is ", detail::sizeText(image), ", so level ", level,
                     " would be ", size.width, " x ", size.height,
                     ", but a side must be from 1 to 65535 and all levels under 2^30 pixels");
    sizes.emplace_back(cvRound(size.width), cvRound(size.height));
  }
  return sizes;
}

OrbPlan planOrb(const OrbSettings& settings, cv::Size image, std::vector<int>& tables) {
  OrbPlan plan{settings.levels,
               settings.firstLevel,
               settings.edge,
               std::clamp(settings.threshold, 0, 255),
               settings.patchSize,
               settings.samplesPerTest,
               settings.score == cv::ORB::HARRIS_SCORE,
               {},
               0,
               0,
               0,
               0,
               nullptr,
               {}};
  const cv::Mat_<float> blur = cv::getGaussianKernel(7, 2, CV_32F);
  std::copy_n(&blur(3), 4, plan.blur);
  tables.clear();
  for (const cv::Point& point : samplePoints(settings)) tables.push_back(point.y * 65536 + point.x);
  appendRoundPatch(settings.patchSize / 2, tables);
  const std::vector<cv::Size> sizes = settings.levelSizes(image);
  const std::vector<int> quotas = settings.quotas();
  for (int level = 0; level < settings.levels; ++level) {
    const cv::Size size = sizes[level];
    // No two neighbours are both corners.
    const int mostCorners = detail::divUp(size.width, 2) * detail::divUp(size.height, 2);
    const int quota = std::min(quotas[level], mostCorners);
    plan.levels[level] = {size.width,
                          size.height,
                          settings.scaleOf(level),
                          quota,
                          static_cast<int>(tables.size()),
                          plan.tiles,
                          plan.pixels,
                          plan.corners};
    const cv::Size source = level > settings.firstLevel ? sizes[level - 1] : image;
    appendTaps(source.width, size.width, tables);
    appendTaps(source.height, size.height, tables);
    plan.tiles +=
        detail::divUp(size.width, kFastTileWidth) * detail::divUp(size.height, kFastTileHeight);
    plan.pixels += level == settings.firstLevel ? 0 : detail::roundUp(size.width, 4) * size.height;
    plan.corners += mostCorners;
    plan.quota += quota;
  }
  return plan;
}

}  // namespace annex::corners
