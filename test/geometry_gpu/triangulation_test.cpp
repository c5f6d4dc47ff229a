// triangulatePoints() against OpenCV's, and the batch of tracks against the truth.
#include <opencv2/core/affine.hpp>

#include <annex/geometry_gpu.hpp>

#include "support/backend_test.hpp"
#include "support/pose_problem.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Triangulation);

cv::Matx34d projectionOf(const PoseProblem& p) {
  return p.camera * cv::Affine3d(p.turn, p.shift).matrix.get_minor<3, 4>(0, 0);
}

TEST_P(Triangulation, GivesOpenCvsPointsInEveryLayout) {
  for (const int count : {1, 2, 1001}) {
    const PoseProblem first(count, count * 9 / 10, false, 1);
    const PoseProblem second(1, 1, false, 2);
    std::vector<cv::Point2d> seen;
    cv::projectPoints(first.points, second.turn, second.shift, second.camera, cv::noArray(), seen);
    for (const int depth : {CV_32F, CV_64F}) {
      cv::Mat p;
      cv::Mat q;
      cv::Mat(first.pixels).reshape(2, count).convertTo(p, depth);
      cv::Mat(cv::Mat(seen).reshape(1, count).t()).convertTo(q, depth);
      cv::Mat expected;
      cv::triangulatePoints(projectionOf(first), projectionOf(second), p, q, expected);
      Stream stream;
      cv::Mat found;
      annex::triangulatePoints(projectionOf(first), projectionOf(second), asRegion(p), q, found);
      GpuMat onDevice;
      annex::triangulatePoints(projectionOf(first), projectionOf(second), GpuMat(p, stream),
                               GpuMat(q, stream), onDevice, stream);
      cv::Mat downloaded;
      onDevice.download(downloaded, stream);
      ASSERT_EQ(found.type(), expected.type());
      ASSERT_EQ(found.size(), expected.size());
      for (int i = 0; i < count; ++i) {
        const cv::Mat turned = expected.col(i) * (expected.col(i).dot(found.col(i)) < 0 ? -1 : 1);
        ASSERT_LT(std::max(cv::norm(found.col(i), turned), cv::norm(downloaded.col(i), turned)),
                  depth == CV_32F ? 3e-7 : 1e-10)
            << i;
      }
    }
  }
  cv::Mat found;
  EXPECT_TRUE(failsWith("2 points in the first image but 3", [&] {
    annex::triangulatePoints(cv::Matx34d(), cv::Matx34d(), cv::Matx22d(), cv::Matx23d(), found);
  }));
  annex::triangulatePoints(cv::Matx34d(), cv::Matx34d(), cv::Mat(), cv::Mat(), found);
  EXPECT_TRUE(found.empty());
}

TEST_P(Triangulation, RejectsTheOutliersOfTracksOfAnyLength) {
  constexpr int kImages = 300;
  const PoseProblem truth(45, 45, false, 1);
  std::vector<cv::Vec6d> poses;
  std::vector<std::vector<cv::Point2d>> seen(kImages);
  for (int image = 0; image < kImages; ++image) {
    const PoseProblem p(1, 1, false, 1000 + 77 * image);
    poses.emplace_back(p.turn[0], p.turn[1], p.turn[2], p.shift[0], p.shift[1], p.shift[2]);
    cv::projectPoints(truth.points, p.turn, p.shift, p.camera, cv::noArray(), seen[image]);
  }
  cv::RNG rng(1);
  std::vector<int> starts{0};
  std::vector<int> images;
  std::vector<cv::Point2d> pixels;
  std::vector<uchar> expected;
  for (int track = 0; track < 45; ++track) {
    const int length = track == 44 ? kImages : track;
    for (int i = 0; i < length; ++i) {
      const bool isRight = length < 5 || i % 3 != 0;
      images.push_back(i);
      pixels.push_back(seen[i][track] + cv::Point2d{rng.gaussian(0.3), rng.gaussian(0.3)} +
                       cv::Point2d(isRight ? 0 : rng.uniform(30, 300), isRight ? 0 : 40));
      expected.push_back(isRight && length > 1 ? 1 : 0);
    }
    starts.push_back(static_cast<int>(images.size()));
  }
  const cv::Mat camera = cv::Mat(truth.camera).reshape(1, 1);
  Stream stream;
  cv::Mat_<double> points;
  std::vector<uchar> mask;
  triangulateTracksAsync(starts, GpuMat(images, stream), pixels, camera, poses, points, mask, {},
                         stream);
  EXPECT_EQ(mask, expected);
  EXPECT_TRUE(std::isnan(points(0, 0)) && std::isnan(points(1, 0)));
  for (int track = 2; track < 45; ++track)
    EXPECT_LT(cv::norm(cv::Vec3d(points[track]) - cv::Vec3d(truth.points[track])),
              track > 9 ? 0.006 : 0.05)
        << track;

  triangulateTracksAsync(starts, images, pixels, camera, poses, points, mask, {4, 170});
  EXPECT_EQ(cv::countNonZero(mask), 0);
  images.back() = kImages;
  EXPECT_TRUE(failsWith("is of image 300", [&] {
    triangulateTracksAsync(starts, images, pixels, camera, poses, points, mask);
  }));
  triangulateTracksAsync(starts, GpuMat(images, stream), pixels, camera, poses, points, mask, {},
                         stream);
  expected.back() = 0;
  EXPECT_EQ(mask, expected);
}

}  // namespace
}  // namespace annex::test
