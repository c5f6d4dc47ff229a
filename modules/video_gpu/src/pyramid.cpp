#include "pyramid.hpp"

namespace annex::video {
namespace {

cv::Size halved(cv::Size size) { return (size + cv::Size(1, 1)) / 2; }

}  // namespace

int levelsFor(cv::Size image, cv::Size window, int maxLevel) {
  int levels = 1;
  for (image = halved(image);
       levels <= maxLevel && image.width > window.width && image.height > window.height;
       image = halved(image))
    ++levels;
  return levels;
}

void extend(const std::vector<Pyramid*>& pyramids, int levels, Stream& stream) {
  while (static_cast<int>(pyramids[0]->size()) < levels) {
    ImagePlane from[2];
    ImagePlane to[2];
    const int type = pyramids[0]->back().memory.type();
    for (size_t i = 0; i < pyramids.size(); ++i) {
      from[i] = pyramids[i]->back().plane;
      to[i] = pyramids[i]
                  ->emplace_back(GpuMat(halved({from[i].cols, from[i].rows}), type, stream),
                                 cv::Size(), stream, "a level")
                  .plane;
    }
    halveImages(detail::contextOf(stream), from, to, static_cast<int>(pyramids.size()),
                CV_MAT_CN(type));
  }
}

Flow flowBetween(const Pyramid& previous, const Pyramid& next, cv::Size window) {
  Flow flow{{},
            {},
            static_cast<int>(std::min(previous.size(), next.size())),
            previous[0].memory.channels(),
            window.width,
            window.height,
            30,
            1e-4F,
            1e-4F,
            false,
            0,
            nullptr,
            {},
            {},
            {},
            {},
            {}};
  for (int level = 0; level < flow.levels; ++level) {
    flow.previous[level] = previous[level].plane;
    flow.next[level] = next[level].plane;
  }
  return flow;
}

}  // namespace annex::video
