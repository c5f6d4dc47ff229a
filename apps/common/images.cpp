#include "common/images.hpp"

#include "common/terminal.hpp"

namespace annex::apps {

Image readImageQuietly(const Path& path, Colours colours) {
  const std::string name = path.string();
  const std::string file = readFile(path, imageio::kMostFileBytes);
  imageio::Decoded decoded;
  try {
    decoded = imageio::decode(file, colours, imageio::Frame::Shown);
  } catch (const cv::Exception& error) {
    throw std::runtime_error(name + ": " + error.err);
  }
  Image image{decoded.pixels, decoded.visible, {}};
  if (!image.visible.empty())
    image.pixels.setTo(cv::mean(image.pixels, image.visible), image.visible == 0);
  if (!decoded.conversion.empty())
    image.notes.push_back(name + ": its values from " + decoded.conversion +
                          " are scaled to 8 bits");
  if (decoded.hasMorePictures)
    image.notes.push_back(name + ": has several pages or frames; only the first is used");
  return image;
}

Image readImage(const Path& path, Colours colours) {
  Image image = readImageQuietly(path, colours);
  for (const std::string& note : image.notes) warn(note);
  return image;
}

}  // namespace annex::apps
