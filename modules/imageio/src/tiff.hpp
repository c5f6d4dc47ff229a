// TIFF files, through libtiff. OpenCV misreads those that are stored by plane, refuses those with
// many bands, and always applies the orientation.
#pragma once

#include <memory>
#include <string_view>

#include <opencv2/core.hpp>

#include "tag_source.hpp"

struct tiff;

namespace annex::imageio {

// Functions throw cv::Exception if the file is damaged. The file must outlive the object.
class TiffFile final : public TagSource {
 public:
  static bool isOne(std::string_view file) {
    return file.substr(0, 2) == "MM" || file.substr(0, 2) == "II";
  }

  explicit TiffFile(std::string_view file);

  // The stored frame of the first page, with one to four channels as OpenCV orders them. Of more
  // bands than that, it is their mean.
  cv::Mat decode();
  // Thumbnails and masks are not pages.
  bool hasMorePages();

  std::string text(Directory directory, int tag) override;
  std::vector<double> numbers(Directory directory, int tag) override;

 private:
  struct Layout;

  template <typename T>
  T field(int tag) const;
  bool enter(Directory directory);
  void check(bool succeeded) const;
  cv::Mat decodeAsRgba(cv::Size size);
  cv::Mat decodePlane(const Layout& layout, int plane);

  std::string_view file_;
  uint64_t offset_ = 0;
  std::string error_;  // libtiff's latest
  Directory directory_ = Directory::Main;
  std::unique_ptr<tiff, void (*)(tiff*)> tiff_;
};

}  // namespace annex::imageio
