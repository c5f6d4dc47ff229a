// What the database says of features and pairs, against OpenCV's SIFT and the scene's true
// geometry.
#include <set>

#include <opencv2/calib3d.hpp>
#include <opencv2/features2d.hpp>
#include <opencv2/imgproc.hpp>

#include "collection_gpu/album.hpp"
#include "support/room.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CollectionMatching);

cv::Point2f placeOf(const cv::Vec6f& row) { return {row[0], row[1]}; }

// Checks the pair of views 0 and 1, and returns its geometry. `pixel` is the size of the pixels
// that the features were found in.
Geometry checkedPair(const Album& album, const Walk& walk, double pixel = 1) {
  const auto first = album.keypoints("0.png");
  const auto second = album.keypoints("1.png");
  Geometry pair = album.geometry(1, 2);
  std::set<int> used[2];
  size_t right = 0;
  for (const cv::Vec2i& match : pair.inliers) {
    const cv::Point2f p = placeOf(first.at(match[0]));
    const cv::Point2f q = placeOf(second.at(match[1]));
    right += walk.error(0, 1, p, q) < 2 * pixel ? 1 : 0;
    EXPECT_TRUE(used[0].insert(match[0]).second && used[1].insert(match[1]).second);
    EXPECT_LT(cv::sampsonDistance(cv::Vec3d(p.x, p.y, 1), cv::Vec3d(q.x, q.y, 1),
                                  cv::Matx33d(&pair.F.at(0))),
              std::pow(4.01 * pixel, 2));
  }
  EXPECT_GT(right, 60U);
  EXPECT_GT(right, pair.inliers.size() * 9 / 10);
  return pair;
}

TEST_P(CollectionMatching, FeaturesAreOpenCvsInColmapsConventions) {
  const Album album(1);
  album.run();
  const auto stored = album.keypoints("0.png");
  const std::string descriptors = album.value("SELECT data FROM descriptors");
  std::vector<cv::KeyPoint> points;
  cv::Mat rows;
  cv::SIFT::create(0, 3, 0.007)->detectAndCompute(Walk().view(0), cv::noArray(), points, rows);
  size_t twins = 0;
  for (int i = 0; i < rows.rows; ++i) {
    const cv::KeyPoint& point = points[i];
    const cv::Point2f axis =
        cv::Point2d(std::cos(point.angle * CV_PI / 180), std::sin(point.angle * CV_PI / 180)) *
        (point.size / 2);
    const cv::Vec6f expected(point.pt.x + 0.25F, point.pt.y + 0.25F, axis.x, -axis.y, axis.y,
                             axis.x);
    cv::Mat root;
    cv::sqrt(rows.row(i) / cv::sum(rows.row(i))[0], root);
    root.convertTo(root, CV_8U, 512);
    for (size_t j = 0; j < stored.size(); ++j) {
      const cv::Mat ours(1, 128, CV_8U, const_cast<char*>(&descriptors.at(128 * j)));
      // The root makes a difference of 1 between small values one of 10.
      twins += cv::norm(stored[j] - expected) < 0.05 && cv::norm(ours, root) < 25 ? 1 : 0;
    }
  }
  EXPECT_GT(twins, std::max(points.size(), stored.size()) * 95 / 100);
  EXPECT_EQ(album.value("PRAGMA user_version"), "0");
  EXPECT_EQ(album.query("SELECT model, width, height, prior_focal_length FROM cameras"),
            (Table{{"2", "240", "180", "0"}}));
  EXPECT_EQ(valuesOf<double>(album.value("SELECT params FROM cameras")),
            (std::vector<double>{288, 120, 90, 0}));
}

TEST_P(CollectionMatching, VerifiesViewsOfOneSceneAndNoOthers) {
  const Album album(3);
  for (const int i : {0, 1})
    album.put(cv::format("other/%d.png", i), encoded(".png", Walk{{201, 263}, 7}.view(i)));
  album.put("plain.png", encoded(".png", cv::Mat(90, 70, CV_8U, cv::Scalar(9))));
  album.put("speck.png", encoded(".png", cv::Mat(1, 1, CV_8U, cv::Scalar(9))));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.groups, (std::vector<std::vector<int>>{{0, 1, 2}, {3, 4}, {5}, {6}}));
  EXPECT_EQ(summary.triedPairs, 21);
  ASSERT_EQ(summary.verifiedPairs.size(), 4U);
  EXPECT_EQ(summary.verifiedPairs[0].matches,
            static_cast<int>(checkedPair(album, {}).inliers.size()));
  EXPECT_EQ(album.value("SELECT count(*) FROM two_view_geometries WHERE config = 0 AND rows = 0"),
            "17");
  EXPECT_EQ(album.value("SELECT count(*) FROM matches"), "21");
  EXPECT_EQ(album.value("SELECT sum(rows) FROM keypoints"), std::to_string(summary.keypoints));
}

TEST_P(CollectionMatching, AReducedImageHasTheFeaturesOfItsReductionAtFullSize) {
  const Walk walk{{701, 523}};
  const Album album(2, walk);
  cv::Mat small;
  cv::resize(walk.view(0), small, {300, 224}, 0, 0, cv::INTER_AREA);
  album.put("small.png", encoded(".png", small));
  CollectionOptions options;
  options.maxImageSize = 300;
  album.run(options);
  checkedPair(album, walk, 701.0 / 300);
  const auto full = album.keypoints("0.png");
  size_t twins = 0;
  for (const cv::Vec6f& row : album.keypoints("small.png")) {
    const cv::Point2f place(row[0] * 701 / 300, row[1] * 523 / 224);
    twins +=
        std::any_of(full.begin(), full.end(),
                    [&](const cv::Vec6f& other) { return cv::norm(placeOf(other) - place) < 0.05; })
            ? 1
            : 0;
  }
  // A few pixels round the other way on the GPU.
  EXPECT_GT(twins, full.size() * 95 / 100);
  EXPECT_EQ(album.value("SELECT width FROM cameras"), "701");
}

TEST_P(CollectionMatching, TheSecondPassesAddRightMatches) {
  const Walk walk{{320, 240}};
  Album album(2, walk);
  const auto inliersWith = [&](bool guided, bool tensor) {
    CollectionOptions options;
    options.guided = guided;
    options.tensor = tensor;
    album.useDatabase(cv::format("%d%d.db", int{guided}, int{tensor}));
    album.run(options);
    return checkedPair(album, walk).inliers.size();
  };
  const size_t plain = inliersWith(false, false);
  EXPECT_LE(plain, std::stoul(album.value("SELECT rows FROM matches")));
  EXPECT_GT(inliersWith(true, false), plain);
  EXPECT_GT(inliersWith(false, true), plain);
}

TEST_P(CollectionMatching, AKnownLensIsUndistortedAndGivesAnEssentialMatrix) {
  const Walk walk{{320, 240}};
  for (const bool isFisheye : {false, true}) {
    std::vector<cv::Point2f> places;
    places.reserve(walk.size.area());
    for (int i = 0; i < walk.size.area(); ++i) places.emplace_back(cv::Point(i % 320, i / 320));
    const cv::Matx33d matrix = walk.matrix() - cv::Matx33d(0, 0, 0.5, 0, 0, 0.5, 0, 0, 0);
    const cv::Vec4d distortion(-0.25, 0, 0, 0);
    cv::Mat map;
    if (isFisheye)
      cv::fisheye::undistortPoints(places, map, matrix, distortion, cv::noArray(), matrix);
    if (!isFisheye) cv::undistortPoints(places, map, matrix, distortion, cv::noArray(), matrix);
    const Album album;
    for (const int step : {0, 5}) {
      cv::Mat bent;
      cv::remap(walk.view(step), bent, map.reshape(2, 240), cv::noArray(), cv::INTER_LINEAR);
      album.put(cv::format("%d.png", step), encoded(".png", bent));
    }
    CollectionOptions options;
    options.camera = isFisheye ? "opencv_fisheye 320 320 160 120 -0.25 0 0 0"
                               : "SIMPLE_RADIAL,320,160,120,-0.25";
    album.run(options);
    EXPECT_EQ(album.query("SELECT model, prior_focal_length FROM cameras"),
              (Table{{isFisheye ? "5" : "2", "1"}}));
    const Geometry pair = album.geometry(1, 2);
    ASSERT_EQ(pair.config, 2);
    cv::Mat rotations[2];
    cv::Vec3d direction;
    cv::decomposeEssentialMat(cv::Matx33d(&pair.E.at(0)), rotations[0], rotations[1], direction);
    // The camera has moved along this line, as the second view sees it.
    cv::Matx33d turn;
    cv::Rodrigues(cv::Vec3d(0, 0.05, 0.1), turn);
    EXPECT_GT(std::abs(direction.dot(turn * cv::normalize(cv::Vec3d(0.15, 0.04, 0)))),
              std::cos(0.03));
  }
}

TEST_P(CollectionMatching, NamesAPlaneAndAWatermark) {
  const cv::Mat wall = makeScene({400, 300}, 3);
  const cv::Matx33d truth = secondView(wall.size());
  const Album album;
  album.put("0.png", encoded(".png", wall));
  album.put("1.png", encoded(".png", warped(wall, truth)));
  for (const int i : {2, 3}) {
    cv::Mat stamped = makeScene({400, 300}, 10 + i);
    makeScene({380, 48}, 20).copyTo(stamped({10, 250, 380, 48}));
    album.put(cv::format("%d.png", i), encoded(".png", stamped));
  }
  CollectionOptions options;
  options.maxImageSize = 360;
  EXPECT_EQ(album.run(options).verifiedPairs.size(), 1U);
  EXPECT_EQ(album.geometry(3, 4).config, 7);
  const Geometry plane = album.geometry(1, 2);
  ASSERT_EQ(plane.config, 6);
  const cv::Vec3d found = cv::Matx33d(&plane.H.at(0)) * cv::Vec3d(100.5, 200.5, 1);
  const cv::Vec3d expected = truth * cv::Vec3d(100, 200, 1);
  EXPECT_LT(cv::norm(found / found[2] - expected / expected[2] - cv::Vec3d(0.5, 0.5, 0)), 0.15);
}

TEST_P(CollectionMatching, StoresGuidedMatchesInBothTables) {
  const Walk walk{{320, 240}};
  const auto inliersWith = [&](bool guided) {
    const Album album(3, walk);
    CollectionOptions options;
    options.guided = guided;
    album.run(options);
    const auto matches =
        valuesOf<cv::Vec2i>(album.value("SELECT data FROM matches ORDER BY pair_id"));
    const Geometry pair = checkedPair(album, walk);
    for (const cv::Vec2i& match : pair.inliers)
      EXPECT_EQ(std::count(matches.begin(), matches.end(), match), 1);
    return pair.inliers.size();
  };
  EXPECT_GT(inliersWith(true), inliersWith(false));
}

// A chain of pairs has no triangles, and so no third views.
TEST_P(CollectionMatching, DropsTheGuidedMatchesThatThirdViewsRefute) {
  Album album;
  const Room room;
  for (int i = 0; i < 6; ++i)
    album.put(cv::format("%d.png", i), encoded(".png", room.photograph({}, aroundTheBoxes(7 * i))));
  CollectionOptions options;
  options.cameraPerFolder = true;
  const auto inliersOfNeighbours = [&] {
    album.run(options);
    size_t inliers = 0;
    for (int id = 1; id < 6; ++id) inliers += album.geometry(id, id + 1).inliers.size();
    return inliers;
  };
  const size_t checked = inliersOfNeighbours();
  album.useDatabase("chain.db");
  options.sequential = 1;
  const size_t unchecked = inliersOfNeighbours();
  EXPECT_LT(checked, unchecked);
  EXPECT_GT(checked, 0.97 * unchecked);
}

TEST_P(CollectionMatching, ABackdropLosesToWhatMovesButAStillCameraKeepsItsPair) {
  const Album album;
  const auto put = [&](const std::string& name, const cv::Mat& subject) {
    cv::Mat frame = makeScene({480, 360}, 30);
    subject.copyTo(frame({120, 90, 240, 180}));
    album.put(name, encoded(".png", frame));
  };
  for (int i = 0; i < 2; ++i) put(cv::format("%d.png", i), Walk().view(4 * i));
  put("2.png", Walk().view(0) + 1);
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.backdropPairs, 2);
  EXPECT_EQ(summary.stillPairs, 1);
  const auto first = album.keypoints("0.png");
  const auto second = album.keypoints("1.png");
  const Geometry pair = album.geometry(1, 2);
  EXPECT_GT(pair.inliers.size(), 40U);
  for (const cv::Vec2i& match : pair.inliers)
    EXPECT_GT(cv::norm(placeOf(first[match[0]]) - placeOf(second[match[1]])), 2);
}

}  // namespace
}  // namespace annex::test
