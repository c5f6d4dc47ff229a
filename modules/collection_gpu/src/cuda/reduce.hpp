#pragma once

#include <annex/detail/context.hpp>

namespace annex::collection {

// Shrinks an image as cv::INTER_AREA does: each pixel is the mean of the area that it covers.
void reduceOnGpu(detail::Context& context, detail::View<const uint8_t> from,
                 detail::View<uint8_t> to);

}  // namespace annex::collection
