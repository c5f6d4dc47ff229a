// JPEG files, through libjpeg. OpenCV gives the same pixels, but does not report damage.
#pragma once

#include <memory>
#include <string_view>

#include <annex/imageio/decoding.hpp>

namespace annex::imageio {

// Functions throw cv::Exception if the file is damaged, which is judged by whether all its pixels
// are there. The file must outlive the object.
class JpegFile {
 public:
  static bool isOne(std::string_view file) { return file.substr(0, 3) == "\xff\xd8\xff"; }

  explicit JpegFile(std::string_view file);
  ~JpegFile();

  cv::Size size() const;
  // The memory that decode() takes.
  size_t bytesToDecode() const;
  // Whether it is of the kind that a GPU's decoder takes, and shows no sign of damage. That decoder
  // itself reports none.
  bool suitsHardware() const;
  // The stored frame. Call it once.
  cv::Mat decode(Colours colours);

 private:
  struct State;

  std::string_view file_;
  std::unique_ptr<State> state_;
};

}  // namespace annex::imageio
