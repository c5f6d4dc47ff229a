// Draws the pictures in data/: `make_data data`.
#include <iostream>
#include <string>

#include <opencv2/imgcodecs.hpp>

#include "support/scene.hpp"

int main(int argc, char** argv) {
  using namespace annex::test;
  if (argc != 2) {
    std::cerr << "usage: make_data FOLDER\n";
    return 2;
  }
  const std::string folder = argv[1];
  const auto writePair = [&](const std::string& name, const cv::Mat& image) {
    return cv::imwrite(folder + "/" + name + ".png", image) &&
           cv::imwrite(folder + "/" + name + "-turned.png",
                       warped(image, secondView(image.size())));
  };
  return writePair("shapes", makeScene({400, 300}, 1)) &&
                 writePair("tiles", makeTiling(makeScene({80, 80}, 2), 4))
             ? 0
             : 1;
}
