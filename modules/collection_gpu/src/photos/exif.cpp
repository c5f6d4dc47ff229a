#include "photos/exif.hpp"

#include <algorithm>

#include <annex/imageio/tags.hpp>

namespace annex::collection {
namespace {

using imageio::Tags;

bool isZoomed(const Tags& tags) { return tags.digitalZoom > 1.01; }

double longerSideOf(cv::Size2d size) { return std::max(size.width, size.height); }
double shorterSideOf(cv::Size2d size) { return std::min(size.width, size.height); }

bool hasShape(cv::Size size, double aspect) {
  return std::abs(longerSideOf(size) / aspect - shorterSideOf(size)) <=
         1 + 0.015 * shorterSideOf(size);
}

// An editor that reduces a picture may rewrite its size and keep its resolution. The sensor then
// seems to have a width that none has.
bool isWidthOfASensor(double millimetres) {
  constexpr double kRanges[][2] = {{4.4, 4.9},   {5.2, 5.9},   {6.0, 6.6},   {7.0, 7.7},
                                   {8.6, 9.0},   {9.5, 10.0},  {12.7, 13.4}, {17.1, 19.0},
                                   {20.5, 24.1}, {27.8, 29.0}, {35.5, 37.0}, {43.5, 45.2},
                                   {48.9, 54.0}};
  return std::any_of(std::begin(kRanges), std::end(kRanges), [&](const double* range) {
    return millimetres >= range[0] && millimetres <= range[1];
  });
}

// 0 if it is unknown.
double pixelsPerMillimetreOf(const Tags& tags) {
  // The units are inches, which is the default, centimetres, millimetres and micrometres.
  constexpr double kMillimetres[] = {25.4, 0, 25.4, 10, 1, 0.001};
  const double unit = tags.focalPlaneUnit;
  return unit == 1 || !(unit >= 0 && unit <= 5)
             ? 0
             : tags.focalPlaneResolution / kMillimetres[static_cast<int>(std::ceil(unit))];
}

void findFocalLength(const Tags& tags, Shot& shot) {
  constexpr double kFilmDiagonal = 43.27;  // millimetres
  const cv::Size2d taken = tags.takenSize.empty() ? cv::Size2d(shot.size) : tags.takenSize;
  // A picture of the shape in which it was taken may have been reduced since. One of another shape
  // was cropped, and has probably kept its scale.
  shot.isCropped = !hasShape(shot.size, longerSideOf(taken) / shorterSideOf(taken));
  const double scale = shot.isCropped ? 1 : longerSideOf(shot.size) / longerSideOf(taken);
  const double byFilm =
      tags.equivalentFocalLength / kFilmDiagonal * std::hypot(taken.width, taken.height);
  const double resolution = pixelsPerMillimetreOf(tags);
  const double bySensor =
      isWidthOfASensor(longerSideOf(taken) / resolution) ? tags.focalLength * resolution : 0;
  shot.focalLength = scale * (byFilm > 0 ? byFilm : bySensor);

  const bool isOfASensorsShape =
      hasShape(shot.size, 4.0 / 3) || hasShape(shot.size, 1.5) || hasShape(shot.size, 16.0 / 9);
  const bool waysAgree = byFilm == 0 || bySensor == 0 || std::abs(byFilm / bySensor - 1) < 0.1;
  // Some cameras count a digital zoom in the 35 mm equivalent, and others do not.
  shot.isTrusted = !shot.isCropped && isOfASensorsShape && waysAgree && !isZoomed(tags);
  // COLMAP's mapper drops a camera with a shorter focal length, so such a tag would do harm.
  const double relative = shot.focalLength / longerSideOf(shot.size);
  if (!(relative >= 0.1 && relative < HUGE_VAL)) shot.focalLength = 0;
  shot.isTrusted = shot.isTrusted && shot.focalLength > 0;
}

}  // namespace

Shot readShot(std::string_view file, cv::Size size) {
  const Tags tags = imageio::tagsOf(file);
  Shot shot;
  shot.size = size;
  shot.gps = tags.gps;
  findFocalLength(tags, shot);
  const long micrometres = std::lround(1000 * tags.focalLength);
  const long equivalent = std::lround(tags.equivalentFocalLength);
  if (micrometres + equivalent > 0) {
    shot.cameraKey = tags.make + '|' + tags.model;
    for (const long value : {micrometres, equivalent, long{size.width}, long{size.height}})
      shot.cameraKey += '|' + std::to_string(value);
    if (isZoomed(tags))
      shot.cameraKey += "|zoom " + std::to_string(std::lround(100 * tags.digitalZoom));
  }
  return shot;
}

}  // namespace annex::collection
