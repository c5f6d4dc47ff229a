// Photographs of a room whose faces bear the given pictures, or else random shapes.
#include <filesystem>
#include <iostream>

#include <opencv2/imgcodecs.hpp>

#include "support/room.hpp"

int main(int argc, char** argv) try {
  using namespace annex::test;
  if (argc < 4) throw std::runtime_error("usage: make_capture FOLDER COUNT WIDTH [PICTURE...]");
  const int count = std::stoi(argv[2]);
  const int width = std::stoi(argv[3]);
  const auto pictureOf = [&](int face) {
    const char* name = argv[4 + face % (argc - 4)];
    cv::Mat picture = cv::imread(name);
    if (picture.empty()) throw std::runtime_error(std::string(name) + ": cannot be read");
    return picture;
  };
  const Room room = argc > 4 ? Room(pictureOf) : Room();
  std::filesystem::create_directories(argv[1]);
  for (int i = 0; i < count; ++i) {
    const cv::Mat photograph =
        room.photograph({{width, width * 3 / 4}, 0.8 * width, -0.05}, aroundTheBoxes(10.0 * i));
    if (!cv::imwrite(cv::format("%s/%02d.jpg", argv[1], i), photograph))
      throw std::runtime_error(std::string(argv[1]) + ": cannot be written to");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
