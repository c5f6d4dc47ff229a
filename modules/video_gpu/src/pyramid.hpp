// The levels of an image on the GPU, as cv::buildOpticalFlowPyramid makes them.
#pragma once

#include <annex/detail/frames.hpp>

#include "types.hpp"

namespace annex::video {

using Pyramid = std::vector<detail::Frame>;

// Up to `maxLevel` halvings, as long as a level is larger than the window.
int levelsFor(cv::Size image, cv::Size window, int maxLevel);

// Adds levels to one pyramid or two, which so far have as many each.
void extend(const std::vector<Pyramid*>& pyramids, int levels, Stream& stream);

// With OpenCV's defaults for all else, and without the points.
Flow flowBetween(const Pyramid& previous, const Pyramid& next, cv::Size window);

}  // namespace annex::video
