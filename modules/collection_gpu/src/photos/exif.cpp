#include "photos/exif.hpp"

#include <algorithm>

#include "images/tags.hpp"

namespace annex::collection {
namespace {

using images::Tags;

double focalLengthOf(const Tags& tags, cv::Size size) {
  constexpr double kFilmDiagonal = 43.27;  // millimetres
  const double equivalent = tags.number(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM);
  if (equivalent > 0) return equivalent / kFilmDiagonal * std::hypot(size.width, size.height);

  // The units are inches, which is the default, centimetres, millimetres and micrometres.
  constexpr double kMillimetres[] = {25.4, 0, 25.4, 10, 1, 0.001};
  const double unit = tags.number(EXIF_TAG_FOCAL_PLANE_RESOLUTION_UNIT);
  if (unit == 1 || unit > 5) return 0;
  const double pixels = tags.number(EXIF_TAG_FOCAL_LENGTH) *
                        tags.number(EXIF_TAG_FOCAL_PLANE_X_RESOLUTION) /
                        kMillimetres[static_cast<int>(std::ceil(unit))];
  // The resolution is that of the picture as taken, which may have been reduced since. A picture of
  // another shape was cropped, and has kept its scale.
  const auto [takenShort, takenLong] = std::minmax(
      {tags.number(EXIF_TAG_PIXEL_X_DIMENSION), tags.number(EXIF_TAG_PIXEL_Y_DIMENSION)});
  const double scale = std::max(size.width, size.height) / takenLong;
  const bool isScaled = std::abs(scale * takenShort - std::min(size.width, size.height)) <= 2;
  return isScaled ? pixels * scale : pixels;
}

}  // namespace

Shot readShot(std::string_view file, cv::Size size) {
  const Tags tags(file);
  Shot shot{size, focalLengthOf(tags, size), {}};
  // COLMAP's mapper drops a camera with a shorter focal length, so such a tag would do harm.
  const double relative = shot.focalLength / std::max(size.width, size.height);
  if (!(relative >= 0.1 && relative < HUGE_VAL)) shot.focalLength = 0;
  const std::string make = tags.text(EXIF_TAG_MAKE);
  const std::string model = tags.text(EXIF_TAG_MODEL);
  const long micrometres = std::lround(1000 * tags.number(EXIF_TAG_FOCAL_LENGTH));
  const long equivalent = std::lround(tags.number(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM));
  if (!(make + model).empty() && micrometres + equivalent > 0) {
    shot.cameraKey = make + '|' + model;
    for (const long value : {micrometres, equivalent, long{size.width}, long{size.height}})
      shot.cameraKey += '|' + std::to_string(value);
  }
  return shot;
}

}  // namespace annex::collection
