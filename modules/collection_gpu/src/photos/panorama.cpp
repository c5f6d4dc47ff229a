#include "photos/panorama.hpp"

namespace annex::collection {
namespace {

bool isTaggedAsPanorama(std::string_view file) {
  constexpr size_t kHeaderBytes = 1 << 18;
  const std::string_view header = file.substr(0, kHeaderBytes);
  const size_t tag = header.find("GPano:ProjectionType");
  return tag != std::string_view::npos &&
         header.substr(tag, 48).find("equirectangular") != std::string_view::npos;
}

// The differences from each pixel of a column to the one four below.
cv::Mat detailOf(const cv::Mat& column) {
  const cv::Mat_<float> values = column;
  return values.rowRange(4, values.rows) - values.rowRange(0, values.rows - 4);
}

double deviationOf(const cv::Mat& pixels) {
  cv::Scalar mean;
  cv::Scalar deviation;
  cv::meanStdDev(pixels, mean, deviation);
  return deviation[0];
}

double likenessOf(const cv::Mat& a, const cv::Mat& b) {
  return a.dot(b) / (cv::norm(a) * cv::norm(b) + a.rows);
}

}  // namespace

// Its left edge continues its right one, and its first and its last row each show a single point.
bool isPanorama(std::string_view file, const cv::Mat& grey) {
  if (isTaggedAsPanorama(file)) return true;
  if (!hasShapeOfPanorama(grey.size())) return false;
  const cv::Mat left = detailOf(grey.col(0));
  const double acrossEdge = likenessOf(left, detailOf(grey.col(grey.cols - 1)));
  // A level horizon makes all columns alike.
  const double acrossPicture = likenessOf(left, detailOf(grey.col(grey.cols / 8)));
  const double atPoles = std::max(deviationOf(grey.row(0)), deviationOf(grey.row(grey.rows - 1)));
  return acrossEdge > 0.6 && acrossPicture < acrossEdge - 0.25 && atPoles < deviationOf(grey) / 3;
}

}  // namespace annex::collection
