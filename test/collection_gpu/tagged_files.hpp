// Files with EXIF tags, written byte by byte.
#pragma once

#include "collection_gpu/album.hpp"

namespace annex::test {

enum Tag {
  kOrientation = 0x112,
  kFocalLength = 0x920a,
  kTakenWidth = 0xa002,
  kTakenHeight = 0xa003,
  kResolution = 0xa20e,
  kResolutionUnit = 0xa210,
  kDigitalZoom = 0xa404,
  kEquivalentFocalLength = 0xa405
};

std::string bigEndian(size_t value, int bytes);

// A TIFF structure with the make, a model of three letters, a quarter turn, and these tags.
std::string exifWith(const std::string& model, const std::map<Tag, size_t>& tags);
// One with a position at 12.5 degrees south, 45 degrees and so many seconds west, and 120 metres.
std::string exifWithGps(size_t seconds);

std::string jpegWith(const std::string& exif, const cv::Mat& image);
std::string pngWith(const std::string& exif, const cv::Mat& image);

}  // namespace annex::test
