#include <annex/detail/colmap_writer.hpp>

#include "support/backend_test.hpp"

namespace annex::test {
namespace {

TEST(ColmapDatabases, GiveBackWhatWasWritten) {
  const TemporaryFolder folder;
  const Camera camera = Camera::ideal(CameraModel::Radial, {30, 20}, 40);
  cv::Mat keypoints(3, 6, CV_32F);
  cv::randu(keypoints, 0, 20);
  const std::vector<cv::Vec2i> matches{{0, 1}, {2, 0}};
  {
    detail::ColmapWriter writer(folder / "a.db");
    writer.createTables();
    writer.addCamera(4, camera);
    writer.addImage({2, "a b.jpg", 4, {}}, keypoints, cv::Mat(3, 128, CV_8U, cv::Scalar(9)));
    writer.addImage({7, "blank.jpg", 4, {}}, {}, {});
    writer.setPair({2, 7}, matches, {matches[1]},
                   {PairGeometry::Kind::Planar, {}, {}, cv::Matx33d::eye()});
    EXPECT_TRUE(failsWith("open elsewhere", [&] { ColmapDatabase(folder / "a.db").images(); }));
  }
  const ColmapDatabase database(folder / "a.db");
  EXPECT_EQ(database.cameras().at(4).parameters, camera.parameters);
  EXPECT_EQ(database.images().at(0).name, "a b.jpg");
  EXPECT_EQ(cv::norm(database.keypoints(2), keypoints), 0);
  EXPECT_EQ(cv::sum(database.descriptors(2))[0], 3 * 128 * 9);
  EXPECT_TRUE(database.keypoints(7).empty() && database.matches({2, 3}).empty());
  EXPECT_EQ(database.matches({2, 7}), matches);
  EXPECT_EQ(database.inliers({7, 2}), std::vector{cv::Vec2i(0, 2)});
  EXPECT_EQ(database.pairs().at(0).geometry.homography, cv::Matx33d::eye());
  EXPECT_TRUE(failsWith("absent.db", [&] { ColmapDatabase(folder / "absent.db").images(); }));
  EXPECT_FALSE(std::filesystem::exists(folder / "absent.db"));
}

}  // namespace
}  // namespace annex::test
