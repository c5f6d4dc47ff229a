// The path of a camera through a folder of frames, drawn from above. With -DUSE_OPENCV it is the
// same program on OpenCV.
#include <iostream>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/geometry_gpu.hpp>
#include <annex/video_gpu.hpp>

#ifdef USE_OPENCV
namespace vision = cv;
using Image = cv::Mat;
#else
namespace vision = annex;
using Image = annex::GpuMat;
#endif
using Points = std::vector<cv::Point2f>;

// Where the points of `from` are in `to`. Those that do not come back when they are tracked back
// are not `found`.
Points follow(const Image& from, const Image& to, const Points& points, std::vector<uchar>& found) {
  Points there;
  Points back;
  vision::calcOpticalFlowPyrLK(from, to, points, there, found, cv::noArray());
  vision::calcOpticalFlowPyrLK(to, from, there, back, found, cv::noArray());
  for (size_t i = 0; i < points.size(); ++i)
    found[i] &= cv::norm(back[i] - points[i]) < 0.5 ? 1 : 0;
  return there;
}

// Each pose is from a camera to the first, whose step to the second has the length 1.
std::vector<cv::Affine3d> travel(const std::vector<cv::Mat>& frames, const cv::Matx33d& camera) {
  std::vector<cv::Affine3d> poses(1);
  Points points;
  std::vector<cv::Point3f> scene;  // what the first of `points` show, in the last camera's frame
  Image last(frames[0]);
  for (size_t frame = 1; frame < frames.size(); ++frame) {
    Points corners;
    vision::goodFeaturesToTrack(last, corners, 1500, 0.01, 8);
    points.insert(points.end(), corners.begin(), corners.end());
    Image next(frames[frame]);
    std::vector<uchar> found;
    const Points there = follow(last, next, points, found);
    Points before, after, seen;
    std::vector<cv::Point3f> known;
    for (size_t i = 0; i < points.size(); ++i) {
      if (found[i] == 0) continue;
      if (i < scene.size()) known.push_back(scene[i]), seen.push_back(there[i]);
      if (i >= scene.size()) before.push_back(points[i]), after.push_back(there[i]);
    }

    // The essential matrix gives the turn and the direction, and the points of the last step the
    // distance.
    cv::Mat inliers, rotation, direction, rvec, tvec, homogeneous;
    const cv::Mat essential =
        vision::findEssentialMat(before, after, camera, cv::RANSAC, 0.999, 0.5, 1000, inliers);
    vision::recoverPose(essential, before, after, camera, rotation, direction, inliers);
    if (frame > 1 &&
        !vision::solvePnPRansac(known, seen, camera, cv::noArray(), rvec, tvec, false, 100, 1.5))
      throw std::runtime_error("the path is lost");
    const cv::Affine3d step(rotation, cv::Vec3d(direction) * (frame > 1 ? cv::norm(tvec) : 1));
    poses.push_back(poses.back() * step.inv());

    vision::triangulatePoints(camera * step.inv().matrix.get_minor<3, 4>(0, 0),
                              camera * cv::Matx34d::eye(), before, after, homogeneous);
    points.clear();
    scene.clear();
    for (int i = 0; i < inliers.rows; ++i) {
      if (inliers.at<uchar>(i) == 0) continue;
      const auto at = [&](int row) { return homogeneous.at<float>(row, i); };
      points.push_back(after[i]);
      scene.push_back(cv::Point3f(at(0), at(1), at(2)) / at(3));
    }
    last = std::move(next);
  }
  return poses;
}

int main(int argc, char** argv) try {
  if (argc != 6) throw std::runtime_error("usage: odometry FOLDER FOCAL_LENGTH CX CY PICTURE");
  std::vector<cv::String> names;
  cv::glob(argv[1], names);
  std::vector<cv::Mat> frames(names.size());
  for (size_t i = 0; i < names.size(); ++i) frames[i] = cv::imread(names[i], cv::IMREAD_GRAYSCALE);
  const cv::Matx33d camera(std::stod(argv[2]), 0, std::stod(argv[3]), 0, std::stod(argv[2]),
                           std::stod(argv[4]), 0, 0, 1);
  travel({frames.at(0), frames.at(1), frames.at(2)},
         camera);  // which starts the GPU and the threads
  cv::TickMeter clock;
  clock.start();
  const std::vector<cv::Affine3d> poses = travel(frames, camera);
  clock.stop();

  cv::Mat picture(600, 600, CV_8UC3, cv::Scalar::all(255));
  double reach = 1;
  for (const cv::Affine3d& pose : poses) reach = std::max(reach, cv::norm(pose.translation()));
  for (const cv::Affine3d& pose : poses) {
    const cv::Vec3d place = pose.translation();
    std::cout << place[0] << ' ' << place[1] << ' ' << place[2] << '\n';
    cv::circle(picture, cv::Point2d(300, 300) + cv::Point2d(place[0], -place[2]) * (280 / reach), 2,
               {200, 80, 0}, cv::FILLED);
  }
  std::cerr << clock.getTimeMilli() / static_cast<double>(frames.size() - 1) << " ms a frame\n";
  return cv::imwrite(argv[5], picture) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
