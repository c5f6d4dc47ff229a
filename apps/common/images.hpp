// How the programs read an image: as its EXIF orientation shows it, in 8 bits. Errors name the
// file.
#pragma once

#include <annex/imageio/decoding.hpp>
#include "common/files.hpp"

namespace annex::apps {

using imageio::Colours;

struct Image {
  cv::Mat pixels;   // those that are transparent have the mean colour of the others
  cv::Mat visible;  // 0 where it is transparent; empty if no pixel is
  // What was converted or left out, a sentence each.
  std::vector<std::string> notes;
};

// Shows the notes too.
Image readImage(const Path& path, Colours colours = Colours::Grey);
Image readImageQuietly(const Path& path, Colours colours = Colours::Grey);

}  // namespace annex::apps
