#pragma once

#include <cstdint>

#include <opencv2/core.hpp>

namespace annex::test {

// A grey picture of overlapping shapes under sensor noise, with about as many features per pixel
// as a photograph.
cv::Mat makeScene(cv::Size size, uint64_t seed);

cv::Mat makeCheckerboard(cv::Size size, int cell);

// A pattern that repeats: copies of `tile`, count x count, inside a plain border.
cv::Mat makeTiling(const cv::Mat& tile, int count);

// Turns an image by 20 degrees, shrinks it and tilts it a little.
cv::Matx33d secondView(cv::Size size);
cv::Mat warped(const cv::Mat& image, const cv::Matx33d& homography);

// The same pixels as a region of a larger array, at an odd address and pitch.
cv::Mat asRegion(const cv::Mat& array);

}  // namespace annex::test
