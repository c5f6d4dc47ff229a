#include <opencv2/imgproc.hpp>

#include "annex_hmm/output.hpp"

namespace annex::apps {
namespace {

constexpr int kLeft = 90;
constexpr int kWidth = 1200;
constexpr int kTop = 40;
constexpr int kPanelHeight = 180;
constexpr int kGap = 26;
constexpr int kMostPanels = 6;

// Okabe and Ito's colours, which colour-blind readers can tell apart, and then hues in turn.
cv::Scalar colourOf(int state) {
  static const cv::Scalar kFirst[] = {{178, 114, 0}, {0, 94, 213},   {115, 158, 0}, {167, 121, 204},
                                      {0, 159, 230}, {233, 180, 86}, {40, 40, 40}};
  if (state < 0) return cv::Scalar::all(160);
  if (state < static_cast<int>(std::size(kFirst))) return kFirst[state];
  cv::Mat colour(1, 1, CV_8UC3, cv::Scalar(state * 67 % 180, 200, 190));
  cv::cvtColor(colour, colour, cv::COLOR_HSV2BGR);
  return colour.at<cv::Vec3b>(0);
}

// `anchor` is 0 for text that starts at the place, and 1 for text that ends there.
void write(cv::Mat& picture, std::string text, cv::Point place, double anchor,
           const cv::Scalar& colour = cv::Scalar::all(40)) {
  constexpr double kScale = 0.45;
  // The font has only ASCII.
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  place.x -=
      cvRound(anchor * cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, kScale, 1, nullptr).width);
  cv::putText(picture, text, place + cv::Point(0, 5), cv::FONT_HERSHEY_SIMPLEX, kScale, colour, 1,
              cv::LINE_AA);
}

struct Series {
  std::string name;
  std::vector<double> values;  // evenly spread over the frames
};

// Features as they are, and symbols as their shares in a window.
std::vector<Series> seriesOf(const Sequences& data) {
  const cv::Mat& rows = data.observations;
  std::vector<Series> all;
  if (rows.type() != CV_32S) {
    for (int d = 0; d < std::min(rows.cols, kMostPanels); ++d) {
      all.push_back({data.schema.features[d], {}});
      rows.col(d).copyTo(all.back().values);
    }
    return all;
  }
  double highest = 0;
  cv::minMaxLoc(rows, nullptr, &highest);
  const int windows = std::clamp(rows.rows / 20, 1, kWidth / 4);
  for (int symbol = 0; symbol <= std::clamp<double>(highest, 0, kMostPanels - 1); ++symbol) {
    const Fields& alphabet = data.schema.alphabet;
    all.push_back(
        {"share of " + (alphabet.empty() ? std::to_string(symbol) : alphabet[symbol]), {}});
    for (int64_t i = 0; i < windows; ++i) {
      const cv::Mat part = rows.rowRange(static_cast<int>(i * rows.rows / windows),
                                         static_cast<int>((i + 1) * rows.rows / windows));
      all.back().values.push_back(1.0 * cv::countNonZero(part == symbol) /
                                  cv::countNonZero(part >= 0));
    }
  }
  return all;
}

void drawPanel(cv::Mat& picture, cv::Rect area, const Series& series,
               const std::vector<int>& states, const std::vector<cv::Scalar>& colours) {
  const auto stateAt = [&](double share) {
    return states[static_cast<size_t>(share * static_cast<double>(states.size()))];
  };
  for (int x = 0; x < area.width; ++x)
    picture(area).col(x) =
        colours[stateAt((x + 0.5) / area.width) + 1] * 0.14 + cv::Scalar::all(255 * 0.86);
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double value : series.values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  write(picture, series.name.substr(0, 100), area.tl() - cv::Point(0, 11), 0);
  if (low > high) return;
  write(picture, cv::format("%.4g", high), area.tl() + cv::Point(-6, 6), 1);
  write(picture, cv::format("%.4g", low), area.tl() + cv::Point(-6, area.height - 6), 1);
  const bool isDense = series.values.size() > size_t{8} * kWidth;
  cv::Point before(-1, 0);
  for (size_t i = 0; i < series.values.size(); ++i) {
    const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(series.values.size());
    const double height = high > low ? (series.values[i] - low) / (high - low) : 0.5;
    if (std::isnan(series.values[i])) {
      before.x = -1;
      continue;
    }
    const cv::Point point(area.x + cvFloor(share * area.width),
                          area.br().y - 4 - cvRound(height * (area.height - 8)));
    cv::line(picture, before.x < 0 || isDense ? point : before, point, colours[stateAt(share) + 1],
             1, isDense ? cv::LINE_8 : cv::LINE_AA);
    before = point;
  }
}

}  // namespace

cv::Mat drawSeries(const Sequences& data, const std::vector<int>& states, int stateCount) {
  constexpr int kTicks = 6;
  constexpr int kLegendStep = 75;
  const std::vector<Series> series = seriesOf(data);
  const int bottom = kTop + static_cast<int>(series.size()) * (kPanelHeight + kGap);
  cv::Mat picture(bottom + 30, kLeft + kWidth + 20, CV_8UC3, cv::Scalar::all(255));
  std::vector<cv::Scalar> colours;
  for (int state = -1; state < stateCount; ++state) colours.push_back(colourOf(state));
  for (int state = 0; state < std::min(stateCount, kWidth / kLegendStep); ++state)
    write(picture, "state " + std::to_string(state), {kLeft + kLegendStep * state, kTop / 2}, 0,
          colours[state + 1]);
  for (int i = 0; i < static_cast<int>(series.size()); ++i)
    drawPanel(picture, {kLeft, kTop + kGap + i * (kPanelHeight + kGap), kWidth, kPanelHeight},
              series[i], states, colours);

  const auto frames = static_cast<int64_t>(states.size());
  const auto xOf = [&](int64_t frame) { return kLeft + static_cast<int>(frame * kWidth / frames); };
  int64_t first = 0;
  for (size_t i = 0; i + 1 < data.lengths.size() && data.lengths.size() < kWidth / 10; ++i) {
    first += data.lengths[i];
    cv::line(picture, {xOf(first), kTop + kGap}, {xOf(first), bottom}, cv::Scalar::all(120));
  }
  const auto dates = std::find_if(data.labels.begin(), data.labels.end(), [](const Fields& column) {
    return column.front() != column.back() &&
           (isDateCell(column.front()) || isNumberCell(column.front()));
  });
  for (int tick = 0; tick <= kTicks; ++tick) {
    const int64_t frame = (frames - 1) * tick / kTicks;
    cv::line(picture, {xOf(frame), bottom}, {xOf(frame), bottom + 4}, cv::Scalar::all(40));
    write(picture,
          dates == data.labels.end() ? std::to_string(frame) : (*dates)[frame].substr(0, 19),
          {xOf(frame), bottom + 14}, tick == kTicks ? 1 : 0.5);
  }
  return picture;
}

}  // namespace annex::apps
