// What a JPEG, PNG, WebP or TIFF file says about its picture.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <libexif/exif-data.h>

namespace annex::images {

// The EXIF tags.
class Tags {
 public:
  explicit Tags(std::string_view file);

  std::string text(ExifTag tag) const;
  // 0 if it is absent.
  double number(ExifTag tag) const;

 private:
  void load(std::string_view bytes);
  const ExifEntry* find(ExifTag tag) const;

  std::unique_ptr<ExifData, decltype(&exif_data_unref)> data_;
};

// EXIF's number for how the stored frame is turned; 0 or 1 if it is upright.
int orientationOf(std::string_view file);

// Whether it is a TIFF of several pages, or an animated PNG or WebP.
bool hasMorePictures(std::string_view file);

}  // namespace annex::images
