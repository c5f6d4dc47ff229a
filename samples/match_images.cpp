// Counts the matches between two images.
#include <iostream>

#include <opencv2/imgcodecs.hpp>

#include <annex/features2d_gpu.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: match_images A.png B.png");
  const cv::Ptr<cv::Feature2D> sift = annex::SIFT::create();
  cv::Mat descriptors[2];
  for (int i = 0; i < 2; ++i) {
    const cv::Mat image = cv::imread(argv[1 + i], cv::IMREAD_GRAYSCALE);
    if (image.empty()) throw std::runtime_error(i == 0 ? "A cannot be read" : "B cannot be read");
    std::vector<cv::KeyPoint> keypoints;
    sift->detectAndCompute(image, cv::noArray(), keypoints, descriptors[i]);
  }
  std::vector<cv::DMatch> matches;
  annex::BFMatcher::create()->ratioMatch(descriptors[0], descriptors[1], matches);
  std::cout << matches.size() << " matches\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
