#include "annex_colmap/report.hpp"

#include <algorithm>
#include <iostream>

#include <opencv2/imgproc.hpp>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

std::string firstOf(std::vector<std::string> items) {
  constexpr size_t kShown = 20;
  const size_t count = items.size();
  items.resize(std::min(count, kShown));
  return joined(items, ", ") + (count > kShown ? cv::format(" and %zu more", count - kShown) : "");
}

std::string newText(int64_t added, int64_t all) {
  return added == all ? "" : " (" + std::to_string(added) + " new)";
}

constexpr int kSide = 900;
constexpr int kMargin = 20;
constexpr int kTop = 50;
constexpr int kLeft = 200;
constexpr int kLegendWidth = 110;
constexpr int kLineHeight = 16;
constexpr double kFewest = 15;

void write(cv::Mat& picture, std::string text, cv::Point place, bool endsThere = false) {
  constexpr double kScale = 0.42;
  // The font has only ASCII.
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  if (endsThere)
    place.x -= cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, kScale, 1, nullptr).width;
  cv::putText(picture, text, place + cv::Point(0, 4), cv::FONT_HERSHEY_SIMPLEX, kScale,
              cv::Scalar::all(30), 1, cv::LINE_AA);
}

// From yellow for level 1 to dark blue for 255. Level 0 is nearly white.
void paint(const cv::Mat& levels, const cv::Mat& area) {
  cv::Mat colours;
  cv::applyColorMap(255 - levels, colours, cv::COLORMAP_VIRIDIS);
  colours.setTo(cv::Scalar::all(244), levels == 0);
  cv::resize(colours, area, area.size(), 0, 0, cv::INTER_NEAREST);
}

}  // namespace

void printSummary(const CollectionSummary& summary) {
  int64_t matches = 0;
  for (const CollectionSummary::Pair& pair : summary.verifiedPairs) matches += pair.matches;
  std::vector<std::string> sizes;
  std::vector<std::string> alone;
  for (const std::vector<int>& group : summary.groups) {
    if (group.size() > 1) sizes.push_back(std::to_string(group.size()));
    if (group.size() == 1) alone.push_back(printable(summary.images[group[0]]));
  }
  const auto images = static_cast<int64_t>(summary.images.size());
  std::cout << "images: " << images << newText(summary.newImages, images) << ", with "
            << summary.keypoints << " keypoints\n";
  std::cout << "cameras: " << summary.cameras << ", of which " << summary.guessedFocalLengths
            << " with a guessed focal length\n";
  std::cout << "GPS positions: " << summary.gpsPositions << '\n';
  std::cout << "verified pairs: " << summary.verifiedPairs.size() << " of " << summary.triedPairs
            << " tried" << newText(summary.newPairs, summary.triedPairs) << ", with " << matches
            << " matches\n";
  std::cout << "still pairs: " << summary.stillPairs;
  if (summary.backdropPairs > 0)
    std::cout << ", and " << summary.backdropPairs << " whose still backdrop was left out";
  std::cout << '\n';
  std::cout << "connected groups: " << sizes.size()
            << (sizes.empty() ? "" : ", of " + firstOf(sizes) + " images") << '\n';
  std::cout << "photographs that match nothing: " << alone.size()
            << (alone.empty() ? "" : ": " + firstOf(alone)) << '\n';
}

cv::Mat drawMatchMatrix(const CollectionSummary& summary) {
  const auto images = static_cast<int64_t>(summary.images.size());
  double most = 100;
  for (const CollectionSummary::Pair& pair : summary.verifiedPairs)
    most = std::max<double>(most, pair.matches);
  const auto shareOf = [&](double matches) {
    return std::log(matches / kFewest) / std::log(most / kFewest);
  };
  // With more images than pixels, a pixel shows its best pair.
  const int cells = static_cast<int>(std::clamp<int64_t>(images, 1, kSide));
  cv::Mat_<uchar> levels(cells, cells, uchar{0});
  for (const CollectionSummary::Pair& pair : summary.verifiedPairs) {
    uchar& level = levels(static_cast<int>(int64_t{cells} * pair.first / images),
                          static_cast<int>(int64_t{cells} * pair.second / images));
    level = std::max(level, cv::saturate_cast<uchar>(1 + 254 * shareOf(pair.matches)));
  }

  cv::Mat picture(kTop + kSide + kMargin, kLeft + kSide + kLegendWidth, CV_8UC3,
                  cv::Scalar::all(255));
  paint(cv::max(levels, cv::Mat(levels.t())), picture({kLeft, kTop, kSide, kSide}));
  write(picture, "Verified matches of each pair. The columns are in the order of the rows.",
        {kLeft, kTop / 2});
  for (int64_t image = 0; image < images; image += 1 + (images * kLineHeight - 1) / kSide) {
    constexpr size_t kLetters = 24;
    const std::string& name = summary.images[image];
    const auto y = static_cast<int>((2 * image + 1) * kSide / (2 * images));
    write(picture, name.substr(name.size() - std::min(name.size(), kLetters)),
          {kLeft - 6, kTop + y}, true);
  }

  cv::Mat_<uchar> scale(255, 1);
  for (int row = 0; row < scale.rows; ++row) scale(row) = static_cast<uchar>(255 - row);
  const cv::Rect legend(kLeft + kSide + kMargin, kTop, kMargin, scale.rows);
  paint(scale, picture(legend));
  for (const double matches : {kFewest, std::sqrt(kFewest * most), most})
    write(picture, cv::format("%.0f", matches),
          legend.br() + cv::Point(6, -cvRound(shareOf(matches) * legend.height)));
  return picture;
}

}  // namespace annex::apps
