// What an image file says about its picture.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <opencv2/core.hpp>

namespace annex::imageio {

// From EXIF, wherever it is in the file. A number that is absent is 0.
struct Tags {
  std::string make;
  std::string model;
  int orientation = 0;               // 0 or 1 if the stored frame is upright
  double focalLength = 0;            // millimetres
  double equivalentFocalLength = 0;  // on 35 mm film
  double focalPlaneResolution = 0;   // pixels per unit
  double focalPlaneUnit = 0;
  double digitalZoom = 0;
  cv::Size2d takenSize;
  // Latitude and longitude in degrees, and altitude in metres.
  std::optional<cv::Vec3d> gps;
};

Tags tagsOf(std::string_view file);

// Whether it is a TIFF of several pages, or an animated PNG or WebP.
bool hasMorePictures(std::string_view file);

}  // namespace annex::imageio
