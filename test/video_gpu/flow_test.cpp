// Lucas-Kanade against OpenCV's, and the tracker against a known motion.
#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/video_gpu.hpp>

#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Flow);

cv::Matx23d motionAt(double step) {
  return cv::getRotationMatrix2D_({100, 90}, step, 1 + 0.004 * step) +
         cv::Matx23d(0, 0, 2.3 * step, 0, 0, -1.1 * step);
}

cv::Mat frameAt(double step, int channels = 1) {
  std::vector<cv::Mat> planes(channels);
  for (int i = 0; i < channels; ++i)
    cv::warpAffine(makeScene({400, 300}, i + 1), planes[i],
                   motionAt(step) - cv::Matx23d(0, 0, 70, 0, 0, 60), {243, 181});
  cv::Mat frame;
  cv::merge(planes, frame);
  return frame;
}

struct FlowCase {
  cv::Size window{21, 21};
  int maxLevel = 3;
  int flags = 0;
  cv::TermCriteria criteria{cv::TermCriteria::COUNT + cv::TermCriteria::EPS, 30, 0.01};
  double leastEigenvalue = 1e-4;
};

// The points lie anywhere, outside the image too. Sums in another order can send one that does not
// converge elsewhere.
void expectOpenCvsFlow(cv::InputArray previous, cv::InputArray next, const FlowCase& c) {
  cv::RNG random(1);
  std::vector<cv::Point2f> starts{{NAN, 5}, {1e20F, -1e20F}};
  while (starts.size() < 200)
    starts.emplace_back(random.uniform(-15.F, 255.F), random.uniform(-15.F, 195.F));
  std::vector<cv::Point2f> ends[2] = {starts, starts};
  for (size_t i = 0; i < starts.size(); ++i) ends[0][i] = ends[1][i] += cv::Point2f(4, -2);
  std::vector<uchar> status[2];
  std::vector<float> errors[2];
  annex::calcOpticalFlowPyrLK(previous, next, starts, ends[0], status[0], errors[0], c.window,
                              c.maxLevel, c.criteria, c.flags, c.leastEigenvalue);
  cv::calcOpticalFlowPyrLK(previous, next, starts, ends[1], status[1], errors[1], c.window,
                           c.maxLevel, c.criteria, c.flags, c.leastEigenvalue);
  ASSERT_EQ(ends[0].size(), starts.size());
  int others = 0;
  for (size_t i = 2; i < starts.size(); ++i) {
    const bool isSame = status[0][i] == status[1][i] && cv::norm(ends[0][i] - ends[1][i]) < 0.05;
    others += isSame && (status[0][i] == 0 ||
                         std::abs(errors[0][i] - errors[1][i]) < 0.02 * errors[1][i] + 1e-6)
                  ? 0
                  : 1;
  }
  EXPECT_LE(others, 2);
  EXPECT_EQ(status[0][0] + status[0][1], 0);
  EXPECT_GT(cv::countNonZero(status[0]), 50);
}

TEST_P(Flow, FollowsOpenCvForEachSetting) {
  int number = 0;
  for (const FlowCase& c :
       std::vector<FlowCase>{{},
                             {{7, 12}, 2},
                             {{15, 15}, 0, cv::OPTFLOW_USE_INITIAL_FLOW},
                             {{31, 31}, 99, cv::OPTFLOW_LK_GET_MIN_EIGENVALS},
                             {{141, 41}},
                             {{21, 21}, 3, 0, {cv::TermCriteria::COUNT, 2, 0}, 0.05},
                             {{11, 11}, 3, 0, {cv::TermCriteria::EPS, 0, 0.3}}}) {
    SCOPED_TRACE(number++);
    expectOpenCvsFlow(frameAt(0), frameAt(2), c);
  }
}

TEST_P(Flow, TakesColourRegionsAndPyramids) {
  expectOpenCvsFlow(frameAt(0, 3), frameAt(1, 3), {});
  expectOpenCvsFlow(frameAt(0)({5, 30, 230, 150}), frameAt(1)({5, 30, 230, 150}), {});
  for (const bool hasGradients : {true, false}) {
    std::vector<cv::Mat> pyramid;
    cv::buildOpticalFlowPyramid(frameAt(0), pyramid, {21, 21}, 1, hasGradients);
    expectOpenCvsFlow(pyramid, frameAt(1), {});
  }
}

TEST_P(Flow, StaysOnTheDeviceAndKeepsThePointsShape) {
  Stream stream;
  cv::Mat corners;
  cv::goodFeaturesToTrack(frameAt(0), corners, 50, 0.01, 10);
  cv::Mat expected;
  cv::Mat found;
  annex::calcOpticalFlowPyrLK(frameAt(0), frameAt(1), corners, expected, found, cv::noArray());
  for (const cv::Mat& starts :
       {corners, corners.reshape(1), corners.reshape(2, 1), asRegion(corners.reshape(1))}) {
    GpuMat ends;
    GpuMat status;
    annex::calcOpticalFlowPyrLK(GpuMat(frameAt(0), stream), GpuMat(frameAt(1), stream),
                                GpuMat(starts, stream), ends, status, cv::noArray(), {21, 21}, 3,
                                {3, 30, 0.01}, 0, 1e-4, stream);
    cv::Mat downloaded;
    ends.download(downloaded, stream);
    ASSERT_EQ(downloaded.size(), starts.size());
    EXPECT_EQ(cv::norm(downloaded.reshape(2, 50), expected), 0);
    EXPECT_EQ(status.size(), cv::Size(1, 50));
  }
  annex::calcOpticalFlowPyrLK(frameAt(0), frameAt(1), cv::Mat(), expected, found, cv::noArray());
  EXPECT_TRUE(expected.empty() && found.empty());
  EXPECT_TRUE(failsWith("nextImg is 9x9", [&] {
    annex::calcOpticalFlowPyrLK(frameAt(0), cv::Mat(9, 9, CV_8U), corners, expected, found,
                                cv::noArray());
  }));
  EXPECT_TRUE(failsWith("two CV_32F", [&] {
    annex::calcOpticalFlowPyrLK(frameAt(0), frameAt(1), cv::Mat(9, 2, CV_64F), expected, found,
                                cv::noArray());
  }));
}

TEST_P(Flow, TheTrackerFollowsDropsAndStartsPoints) {
  Stream stream;
  PointTracker tracker({80});
  EXPECT_TRUE(tracker.download(stream).empty());
  std::map<int, cv::Point2f> origins;
  std::vector<TrackedPoint> points;
  const cv::Rect hidden(150, 0, 93, 181);
  GpuMat reused;
  for (int step = 0; step < 5; ++step) {
    cv::Mat frame = frameAt(step);
    if (step >= 3) makeScene(hidden.size(), 7).copyTo(frame(hidden));
    reused.upload(frame, stream);
    tracker.track(reused, stream);
    points = tracker.download(stream);
    ASSERT_EQ(points.size(), 80U);
    for (const TrackedPoint& point : points) {
      ASSERT_EQ(origins.emplace(point.id, point.point).second, point.age == 0);
      for (const TrackedPoint& other : points)
        ASSERT_TRUE(point.age > 0 || other.id == point.id ||
                    cv::norm(other.point - point.point) >= 10);
    }
  }
  int old = 0;
  int wrong = 0;
  for (const TrackedPoint& point : points) {
    if (point.age < 4) continue;
    const cv::Vec2d truth =
        motionAt(4) * cv::Vec3d(origins[point.id].x + 70, origins[point.id].y + 60, 1) -
        cv::Vec2d(70, 60);
    ++old;
    wrong += cv::norm(truth - cv::Vec2d(point.point.x, point.point.y)) > 1.5 ? 1 : 0;
  }
  EXPECT_GT(old, 25);
  EXPECT_LT(old, 60);
  EXPECT_LE(wrong, 3);
  EXPECT_TRUE(
      failsWith("the last was 243x181", [&] { tracker.track(cv::Mat(9, 9, CV_8U), stream); }));
  EXPECT_TRUE(failsWith("maxPoints is 0", [] { PointTracker({0}); }));
}

}  // namespace
}  // namespace annex::test
