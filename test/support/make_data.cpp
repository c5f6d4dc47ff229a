// Draws the pictures in data/: `make_data data`.
#include <iostream>
#include <string>

#include <opencv2/imgcodecs.hpp>

#include "support/scene.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: make_data FOLDER\n";
    return 2;
  }
  const std::string folder = argv[1];
  const cv::Mat scene = annex::test::makeScene({400, 300}, 1);
  const cv::Mat turned = annex::test::warped(scene, annex::test::secondView(scene.size()));
  return cv::imwrite(folder + "/shapes.png", scene) &&
                 cv::imwrite(folder + "/shapes-turned.png", turned)
             ? 0
             : 1;
}
