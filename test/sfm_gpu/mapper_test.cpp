// The mapper against exact cameras. Keypoints in these small pictures are good to about 0.2 px, or
// 0.03 degrees, and the tolerances leave room for that to add up along a path.
#include <opencv2/core/affine.hpp>

#include "sfm_gpu/shoot.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Mapping);

Reconstruction::Model onlyModelOf(Shoot& shoot, double degrees = 0.5) {
  shoot.options.writesImages = false;
  const ReconstructedScene scene = shoot.reconstruct();
  EXPECT_EQ(scene.models.size(), 1U);
  const Reconstruction::Model& model = scene.models.at(0);
  EXPECT_EQ(model.images.size(), shoot.poses.size());
  EXPECT_GT(model.points.size(), 30 * model.images.size());
  EXPECT_LT(shoot.errorsOf(model).degrees, degrees);
  EXPECT_LT(shoot.errorsOf(model).distance, degrees / 20);
  return model;
}

TEST_P(Mapping, ClosesALoopAndStandsItUpright) {
  Shoot shoot;
  shoot.lens.radial = -0.08;
  // The camera lies on its side, and no EXIF says so.
  for (int i = 0; i < 20; ++i) {
    RoomPose pose = aroundTheBoxes(18 * i);
    pose.rotation = cv::Matx33d(0, -1, 0, 1, 0, 0, 0, 0, 1) * pose.rotation;
    shoot.take(pose);
  }
  const Reconstruction::Model model = onlyModelOf(shoot);
  ASSERT_EQ(model.cameras.size(), 1U);
  EXPECT_NEAR(model.cameras.begin()->second.parameters[0], shoot.lens.focalLength, 3);
  EXPECT_NEAR(model.cameras.begin()->second.parameters[3], shoot.lens.radial, 0.015);
  EXPECT_GT(shoot.errorsOf(model).rotation(2, 2), std::cos(CV_PI / 180));
  EXPECT_NEAR(shoot.errorsOf(model).scale, 3.2 / 4, 0.02);
  EXPECT_FALSE(model.origin);
}

TEST_P(Mapping, KeepsUnevenStepsAlongAStraightLine) {
  Shoot shoot;
  // Such a path says nothing of the focal length.
  shoot.options.collection.camera = "SIMPLE_PINHOLE,330,200,150";
  shoot.options.mapper.holdCameras = true;
  for (const double x : {-3.6, -3.3, -3.1, -2.5, -2.2, -1.6, -1.45, -1.0})
    shoot.take(RoomPose::lookingAt({x, -2, 1.2}, {9, -2, 1.2}));
  EXPECT_EQ(onlyModelOf(shoot).cameras.begin()->second.parameters,
            (std::vector<double>{330, 200, 150}));
}

TEST_P(Mapping, MapsAPlane) {
  Shoot shoot;
  for (int i = 0; i < 7; ++i)
    shoot.take(RoomPose::lookingAt({0.45 * i - 1.5, 2, 1.5 + 0.4 * std::sin(2 * i)},
                                   {0.15 * i - 0.5, 4, 1.5}));
  onlyModelOf(shoot, 1);
}

TEST_P(Mapping, RecognisesAFisheye) {
  Shoot shoot;
  shoot.lens = {{480, 360}, 190, 0, true};
  shoot.walkAround(10);
  for (const char* model : {"SIMPLE_RADIAL", "OPENCV_FISHEYE"}) {
    shoot.options.collection.camera = model;
    const Camera camera = onlyModelOf(shoot).cameras.begin()->second;
    EXPECT_EQ(camera.model, CameraModel::OpenCvFisheye);
    EXPECT_NEAR(camera.parameters[0], 190, 3);
  }
}

TEST_P(Mapping, ACameraThatRisesIsStillLevel) {
  Shoot shoot;
  shoot.options.collection.camera = "SIMPLE_PINHOLE,330,200,150";
  shoot.options.mapper.holdCameras = true;
  for (const double z : {0.8, 1.1, 1.4, 1.7})
    shoot.take(RoomPose::lookingAt({3, -1, z}, {0, 0, z - 0.3}));
  EXPECT_GT(shoot.errorsOf(onlyModelOf(shoot)).rotation(2, 2), std::cos(10 * CV_PI / 180));
}

// Under this long lens, the mirrored pose of one pair fits its matches as well as the true one.
TEST_P(Mapping, MendsAMirroredStepOfATurntable) {
  ANNEX_NEEDS_DATA("captures/dino");
  Shoot shoot;
  shoot.options.writesImages = false;
  for (int i = 37; i <= 42; ++i) {
    const std::string name = cv::format("dino%04d.jpg", i);
    shoot.put(name, contentOf(dataFolder() / "captures/dino/images" / name));
  }
  const std::vector<ColmapModel::Image> images = shoot.reconstruct().models.at(0).images;
  EXPECT_GE(images.size(), 4U);
  const auto stepTo = [&](size_t i) {
    return cv::Affine3d(cv::Vec3d(images[i].pose.val)) *
           cv::Affine3d(cv::Vec3d(images[i - 1].pose.val)).inv();
  };
  for (size_t i = 1; i < images.size(); ++i)
    EXPECT_NEAR(stepTo(i).rvec()[0] * 180 / CV_PI, 7.7, 1) << i;
}

TEST_P(Mapping, KeepsTwoGroupsApartAndSaysWhyAPhotographIsLeftOut) {
  Shoot shoot;
  shoot.options.writesImages = false;
  shoot.walkAround(4);
  shoot.room = Room(2);
  shoot.walkAround(5);
  shoot.room = Room(3);
  shoot.take(aroundTheBoxes(0), "stranger.png");
  shoot.put("broken.jpg", "no image");
  const ReconstructedScene scene = shoot.reconstruct();
  ASSERT_EQ(scene.models.size(), 2U);
  EXPECT_EQ(scene.models[0].images.size(), 5U);
  EXPECT_EQ(scene.models[1].images.size(), 4U);
  for (const ColmapModel& model : scene.models) EXPECT_LT(shoot.errorsOf(model).degrees, 0.5);
  ASSERT_EQ(scene.leftOut.size(), 2U);
  EXPECT_EQ(scene.leftOut[0].name + ": " + scene.leftOut[0].reason.substr(0, 13),
            "broken.jpg: it is damaged");
  EXPECT_EQ(scene.leftOut[1].name + ": " + scene.leftOut[1].reason,
            "stranger.png: it matches no other photograph");
  EXPECT_EQ(scene.advice.substr(0, 12), "Only 5 of 11");
}

TEST_P(Mapping, RefusesACameraThatOnlyTurned) {
  for (const std::string kind : {"plain", "distorted", "fisheye", "zooming"}) {
    Shoot shoot;
    shoot.options.collection.singleCamera = true;
    if (kind == "distorted") shoot.lens.radial = -0.15;
    if (kind == "fisheye") shoot.lens = {{400, 300}, 200, 0, true};
    for (int i = 0; i < 6; ++i) {
      if (kind == "zooming") shoot.lens.focalLength += 12;
      shoot.take(
          RoomPose::lookingAt({2.5, -2.5, 1.5}, {-2 + 0.8 * i, 0.6 * i - 1, 1 + 0.3 * (i % 2)}));
    }
    EXPECT_TRUE(failsWith("the camera only turned", [&] { shoot.reconstruct(); })) << kind;
  }
}

TEST_P(Mapping, RefusesPhotographsThatDoNotOverlap) {
  Shoot shoot;
  for (int i = 0; i < 3; ++i) {
    shoot.room = Room(i + 1);
    shoot.walkAround(1);
  }
  EXPECT_TRUE(failsWith("overlap too little for a model: 0 of 3", [&] { shoot.reconstruct(); }));
}

TEST_P(Mapping, IgnoresFalsePairsOfAnotherProgramsDatabaseAndOnlyReadsIt) {
  const TemporaryFolder root;
  const std::vector<RoomPose> truth = Survey{10, 4, 40, 30}.write(root / "a.db");
  const std::string stored = contentOf(root / "a.db");
  Stream stream;
  const Reconstruction result = Mapper().run(root / "a.db", {}, stream);
  ASSERT_EQ(result.models.at(0).images.size(), truth.size());
  const PoseErrors errors(result.models[0],
                          [&](const std::string& name) { return truth[std::stoi(name)]; });
  EXPECT_LT(errors.degrees, 0.2);
  EXPECT_LT(errors.distance, 0.005);
  EXPECT_TRUE(contentOf(root / "a.db") == stored);

  result.models.at(0).write(root / "first/1");
  result.write(root / "first");
  EXPECT_NO_THROW(ColmapModel::read(root / "first/1"));
  Mapper().run(root / "a.db").write(root / "second");
  for (const std::string file : {"/0/cameras.bin", "/0/images.bin", "/0/points3D.bin"})
    EXPECT_TRUE(contentOf(root / "first" + file) == contentOf(root / "second" + file)) << file;
}

TEST_P(Mapping, GpsGivesMetresAndNorthButItsAltitudesGiveNoTilt) {
  const TemporaryFolder root;
  const std::vector<RoomPose> truth = Survey{5, 5, 40, 0, true}.write(root / "a.db");
  const Reconstruction::Model model = Mapper().run(root / "a.db").models.at(0);
  const PoseErrors errors(model, [&](const std::string& name) { return truth[std::stoi(name)]; });
  EXPECT_NEAR(errors.scale, 1, 0.005);
  EXPECT_LT(cv::norm(errors.rotation - cv::Matx33d::eye()), 0.02);
  EXPECT_LT(cv::norm(model.origin.value_or(cv::Vec3d()).mul({1, 1, 0}) -
                     cv::Vec3d(45 + 40.0 / 111132, 7 + 40.0 / 78847, 0)),
            1e-6);
}

TEST_P(Mapping, ErrorsOfGpsThatGoWithTheHeightGiveNoTilt) {
  const TemporaryFolder root;
  const std::vector<RoomPose> truth = Survey{5, 5, 40, 0, true, 6}.write(root / "a.db");
  const Reconstruction::Model model = Mapper().run(root / "a.db").models.at(0);
  const PoseErrors errors(model, [&](const std::string& name) { return truth[std::stoi(name)]; });
  EXPECT_TRUE(model.origin);
  EXPECT_GT(errors.rotation(2, 2), std::cos(CV_PI / 180));
}

TEST_P(Mapping, AStraightFlightWithGpsIsLevel) {
  const TemporaryFolder root;
  const std::vector<RoomPose> truth = Survey{12, 1, 60, 0, true}.write(root / "a.db");
  const PoseErrors errors(Mapper().run(root / "a.db").models.at(0),
                          [&](const std::string& name) { return truth[std::stoi(name)]; });
  EXPECT_NEAR(errors.scale, 1, 0.02);
  EXPECT_GT(errors.rotation(2, 2), std::cos(5 * CV_PI / 180));
}

TEST_P(Mapping, CanBeCancelledAndNamesWhatIsWrongWithADatabase) {
  const TemporaryFolder root;
  Survey{3, 2}.write(root / "a.db");
  EXPECT_TRUE(Mapper()
                  .run(root / "a.db", [](const ProgressReport& report) { return report.done < 3; })
                  .models.empty());
  Survey{1, 1}.write(root / "one.db");
  EXPECT_TRUE(failsWith("only one view", [&] { Mapper().run(root / "one.db"); }));
  Survey{30'001, 1, 0}.write(root / "many.db");
  EXPECT_TRUE(failsWith("the mapper's limit is 30000", [&] { Mapper().run(root / "many.db"); }));
  Survey{3, 1, 0}.write(root / "unmatched.db");
  EXPECT_TRUE(failsWith("has no verified pairs", [&] { Mapper().run(root / "unmatched.db"); }));
  EXPECT_TRUE(failsWith("missing.db", [&] { Mapper().run(root / "missing.db"); }));
}

}  // namespace
}  // namespace annex::test
