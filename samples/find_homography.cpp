// Finds the map between two sets of points, of which half are matched wrongly.
#include <iostream>

#include <annex/geometry_gpu.hpp>

int main() try {
  std::vector<cv::Point2f> first(200);
  std::vector<cv::Point2f> second;
  cv::randu(first, cv::Scalar::all(0), cv::Scalar::all(1000));
  cv::perspectiveTransform(first, second, cv::Matx33d(0.9, 0.1, 5, -0.1, 1, 20, 1e-4, 0, 1));
  std::reverse(second.begin(), second.begin() + 100);

  std::vector<uchar> inliers;
  const cv::Mat map = annex::findHomography(first, second, cv::RANSAC, 3, inliers);  // was cv::
  std::cout << map << '\n' << cv::countNonZero(inliers) << " inliers\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
