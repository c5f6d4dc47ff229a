// Matches two sets of bare points by the shapes of their triangles.
#include <iostream>

#include <annex/matching_gpu.hpp>

int main() try {
  std::vector<cv::Point2f> points(30);
  std::vector<cv::Point2f> turned;
  cv::randu(points, cv::Scalar::all(0), cv::Scalar::all(100));
  cv::transform(points, turned, cv::Matx23f(1.2F, -1.6F, 40, 1.6F, 1.2F, -7));

  std::vector<cv::DMatch> matches;
  annex::TensorMatcher::create()->matchPoints(points, turned, matches);
  int right = 0;
  for (const cv::DMatch& match : matches) right += match.queryIdx == match.trainIdx ? 1 : 0;
  std::cout << right << " right matches\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
