#include "support/scene.hpp"

#include <cmath>

#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>

namespace annex::test {

cv::Mat makeScene(cv::Size size, uint64_t seed) {
  cv::RNG random(seed);
  cv::Mat scene(size, CV_8U, cv::Scalar(128));
  const int shapes = 4 + size.area() / 150;
  for (int i = 0; i < shapes; ++i) {
    // Ever smaller shapes, so that the large ones stay visible.
    const int reach = 3 + static_cast<int>(60 / std::sqrt(1 + 400.0 * i / shapes));
    const int x = random.uniform(0, size.width);
    const int y = random.uniform(0, size.height);
    const int width = random.uniform(1, reach);
    const int height = random.uniform(1, reach);
    const double angle = random.uniform(0.0, 180.0);
    const cv::Scalar shade(random.uniform(0, 256));
    cv::ellipse(scene, {x, y}, {width, height}, angle, 0, i % 3 == 0 ? 200 : 360, shade, cv::FILLED,
                cv::LINE_AA);
  }
  cv::GaussianBlur(scene, scene, {3, 3}, 0.7);
  cv::Mat noise(size, CV_16S);
  random.fill(noise, cv::RNG::NORMAL, 0, 2);
  cv::add(scene, noise, scene, cv::noArray(), CV_8U);
  return scene;
}

cv::Mat makeCheckerboard(cv::Size size, int cell) {
  cv::Mat_<uchar> board(size);
  board.forEach([&](uchar& pixel, const int* at) {
    pixel = (at[0] / cell + at[1] / cell) % 2 == 0 ? 0 : 255;
  });
  return board;
}

cv::Mat makeTiling(const cv::Mat& tile, int count) {
  const int border = tile.cols / 2;
  cv::Mat tiling;
  cv::copyMakeBorder(cv::repeat(tile, count, count), tiling, border, border, border, border,
                     cv::BORDER_CONSTANT, 128);
  return tiling;
}

cv::Matx33d secondView(cv::Size size) {
  const cv::Matx23d turn = cv::getRotationMatrix2D(cv::Point2f(size / 2), 20, 0.85);
  return {turn(0, 0), turn(0, 1),        turn(0, 2), turn(1, 0), turn(1, 1),
          turn(1, 2), 0.08 / size.width, 0,          1};
}

cv::Mat warped(const cv::Mat& image, const cv::Matx33d& homography) {
  cv::Mat result;
  cv::warpPerspective(image, result, homography, image.size());
  return result;
}

cv::Mat asRegion(const cv::Mat& array) {
  const cv::Mat larger(array.rows + 3, (array.cols + 4) | 1, array.type(), cv::Scalar::all(77));
  cv::Mat region = larger({1, 2, array.cols, array.rows});
  array.copyTo(region);
  return region;
}

}  // namespace annex::test
