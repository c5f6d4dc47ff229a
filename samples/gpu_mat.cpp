// Moves an image to the back end, changes a region of it there, and fetches it.
#include <iostream>

#include <annex/core.hpp>

int main() try {
  annex::Stream stream;
  std::cout << "device: " << stream.deviceInfo().name << '\n';

  const annex::GpuMat image(cv::Mat::zeros(480, 640, CV_8U), stream);
  image(cv::Rect(10, 10, 20, 5)).setTo(255, stream);

  cv::Mat result;
  image.download(result, stream);
  std::cout << cv::countNonZero(result) << " white pixels\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
