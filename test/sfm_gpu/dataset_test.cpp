// The files that Reconstructor writes, and those that it leaves alone.
#include <opencv2/calib3d.hpp>
#include <opencv2/imgproc.hpp>

#include "collection_gpu/tagged_files.hpp"
#include "sfm_gpu/shoot.hpp"

namespace annex::test {
namespace {

namespace fs = std::filesystem;

ANNEX_SUITE(Dataset);

std::map<std::string, std::string> filesIn(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file())
      files[entry.path().lexically_relative(folder)] = contentOf(entry.path());
  }
  return files;
}

double meanDifference(const cv::Mat& a, const cv::Mat& b) {
  return cv::norm(a, b, cv::NORM_L1) / static_cast<double>(a.total() * a.channels());
}

// Each written image must be what its written pinhole camera would have seen, and show its points'
// colours.
void checkImages(const Shoot& shoot, const ReconstructedScene& scene) {
  const ColmapModel model = ColmapModel::read(shoot.root / "scene/sparse/0");
  ASSERT_EQ(model.images.size(), shoot.poses.size());
  std::map<int, std::pair<size_t, cv::Mat>> pictures;
  for (size_t i = 0; i < model.images.size(); ++i) {
    const ColmapModel::Image& image = model.images[i];
    const Camera& camera = model.cameras.at(image.cameraId);
    EXPECT_EQ(camera.model, CameraModel::Pinhole);
    EXPECT_EQ(cv::Point2d(camera.parameters[2], camera.parameters[3]) * 2,
              cv::Point2d(camera.size.width, camera.size.height));
    const cv::Mat written = cv::imread(shoot.root / "scene/images/" + image.name);
    ASSERT_EQ(written.size(), camera.size);
    // The model's focal length is a little off the true one, which moves the borders by a pixel or
    // so.
    const cv::Mat expected = shoot.room.photograph({camera.size, camera.parameters[0]},
                                                   shoot.poses.at(scene.models[0].images[i].name));
    EXPECT_LT(meanDifference(written, expected), 7) << image.name;
    cv::Mat eighth;
    cv::resize(written, eighth, written.size() / 8, 0, 0, cv::INTER_AREA);
    EXPECT_LT(meanDifference(cv::imread(shoot.root / "scene/images_8/" + image.name), eighth), 6)
        << image.name;
    pictures[image.id] = {i, written};
  }
  cv::Vec3d sums;  // of the observations, their errors in pixels, and those of their colours
  for (const ColmapModel::Point& point : model.points) {
    for (const cv::Vec2i& seen : point.track) {
      const auto& [index, picture] = pictures.at(seen[0]);
      const ColmapModel::Image& image = model.images[index];
      std::vector<cv::Point2d> pixel;
      cv::projectPoints(std::vector{point.position}, cv::Vec3d(image.pose.val),
                        cv::Vec3d(image.pose.val + 3), model.cameras.at(image.cameraId).matrix(),
                        cv::noArray(), pixel);
      const cv::Point2d& keypoint = image.keypoints[seen[1]];
      const auto& bgr = picture.at<cv::Vec3b>(cvFloor(keypoint.y), cvFloor(keypoint.x));
      sums += cv::Vec3d(
          1, cv::norm(pixel[0] - keypoint),
          cv::norm(cv::Vec3d(bgr[2], bgr[1], bgr[0]) - cv::Vec3d(point.colour), cv::NORM_L1) / 3);
    }
  }
  EXPECT_GT(sums[0], 500);
  EXPECT_LT(sums[1] / sums[0], 0.5);
  EXPECT_LT(sums[2] / sums[0], 8);
}

TEST_P(Dataset, ImagesAreUndistortedAndHaveFlatNames) {
  Shoot shoot;
  // Large enough for the GPU to encode.
  shoot.lens = onGpu() ? RoomLens{{1003, 751}, 820, -0.12} : RoomLens{{403, 301}, 330, -0.12};
  for (const char* name :
       {"a/1.png", "a/1.PNG.png", "a_1.png", "A_1.png", "b/Stra\u00dfe 7.png", "b/-\xff.png"})
    shoot.take(aroundTheBoxes(14.0 * static_cast<double>(shoot.poses.size())), name);
  shoot.options.collection.singleCamera = true;
  const ReconstructedScene scene = shoot.reconstruct();
  std::set<std::string> names;
  for (const auto& file : filesIn(shoot.root / "scene/images_4")) names.insert(file.first);
  EXPECT_EQ(names, (std::set<std::string>{"A_1.jpg", "a_1-2.jpg", "a_1-3.jpg", "a_1_PNG.jpg",
                                          "b_-_.jpg", "b_Stra_e_7.jpg"}));
  EXPECT_FALSE(fs::exists(shoot.root / "scene/masks"));
  checkImages(shoot, scene);
  if (!onGpu()) return;
  shoot.options.photographs = shoot.root / "photos";
  shoot.options.collection.singleCamera = false;  // the database has its cameras
  shoot.options.collection.jpegDecoder = CollectionOptions::JpegDecoder::Nvjpeg;
  checkImages(shoot, Reconstructor(shoot.options)
                         .run(shoot.root / "scene/distorted/database.db", shoot.root / "scene"));
}

TEST_P(Dataset, PhotographsThatAreStoredOnTheirSideStandUprightWithTheirMasks) {
  Shoot shoot;
  shoot.lens.radial = 0.08;
  for (int i = 0; i < 6; ++i) {
    const std::string name = cv::format("%d.png", i);
    cv::Mat stored;
    cv::rotate(shoot.room.photograph(shoot.lens, shoot.poses[name] = aroundTheBoxes(14 * i)),
               stored, cv::ROTATE_90_COUNTERCLOCKWISE);
    shoot.put(name, pngWith(exifWith("One", {}), stored));
  }
  // The stored frame's top is the right of the upright one.
  cv::Mat mask(400, 300, CV_8U, 255);
  mask.rowRange(0, 100) = 0;
  fs::create_directory(shoot.options.collection.masks = shoot.root / "masks");
  cv::imwrite(shoot.root / "masks/2.png", mask);
  const ReconstructedScene scene = shoot.reconstruct();
  checkImages(shoot, scene);
  ColmapModel upright = scene.dataset;
  for (ColmapModel::Image& image : upright.images) image.name.replace(2, 3, "png");
  EXPECT_GT(shoot.errorsOf(upright).rotation(2, 2), std::cos(3 * CV_PI / 180));
  for (const std::string folder : {"scene/masks/", "scene/masks_8/"}) {
    const cv::Mat written = cv::imread(shoot.root / folder + "2.png", cv::IMREAD_UNCHANGED);
    ASSERT_EQ(written.type(), CV_8U);
    EXPECT_EQ(cv::countNonZero(~written.colRange(0, written.cols * 7 / 10)), 0);
    EXPECT_EQ(cv::mean(written.colRange(written.cols * 8 / 10, written.cols))[0], 0);
    EXPECT_EQ(cv::countNonZero(cv::imread(shoot.root / folder + "3.png", cv::IMREAD_UNCHANGED)),
              written.total());
  }
}

TEST_P(Dataset, ASecondRunReplacesOnlyItsOwnFiles) {
  Shoot shoot;
  shoot.walkAround(5);
  shoot.reconstruct();
  const std::string scene = shoot.root / "scene/";
  putContent(scene + "images/notes.txt", "mine");
  putContent(scene + "images_2/4.jpg", "retouched");
  fs::remove(shoot.root / "photos/4.png");
  shoot.options.collection.maxFeatures = 2000;
  const ReconstructedScene second = shoot.reconstruct();
  EXPECT_EQ(second.dataset.images.size(), 4U);
  EXPECT_EQ(second.warnings.at(0).rfind("images/notes.txt is not of this dataset", 0), 0U);
  EXPECT_FALSE(fs::exists(scene + "images/4.jpg"));
  EXPECT_EQ(contentOf(scene + "images_2/4.jpg"), "retouched");

  putContent(scene + "images/0.jpg", "retouched");
  const auto before = filesIn(scene);
  EXPECT_TRUE(failsWith("images/0.jpg: has been changed", [&] { shoot.reconstruct(); }));
  EXPECT_TRUE(filesIn(scene) == before);

  shoot.options.writesImages = false;
  EXPECT_NE(shoot.reconstruct().warnings.at(0).find("dataset was removed"), std::string::npos);
  std::string left;
  for (const auto& file : filesIn(scene)) left += file.first + " ";
  EXPECT_EQ(left,
            ".annex-files distorted/database.db distorted/sparse/0/cameras.bin "
            "distorted/sparse/0/images.bin distorted/sparse/0/points3D.bin "
            "images/0.jpg images/notes.txt images_2/4.jpg report.html report.json ");
}

TEST_P(Dataset, RefusesToWriteOverOthersWorkOrAmongItsInput) {
  Shoot shoot;
  shoot.walkAround(3);
  const auto run = [&](const char* source, const char* folder) {
    return Reconstructor().run(shoot.root / source, shoot.root / folder);
  };
  EXPECT_TRUE(failsWith("holds the photographs", [&] { run("photos", "photos/"); }));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(run("photos", "photos/scene").photographs, 3);
  fs::rename(shoot.root / "photos", shoot.root / "images");
  EXPECT_TRUE(failsWith("is where the undistorted images go", [&] { run("images", ""); }));
  fs::create_directories(shoot.root / "theirs/distorted");
  putContent(shoot.root / "theirs/distorted/database.db", "");
  EXPECT_TRUE(
      failsWith("database.db: was not written by cvannex", [&] { run("images", "theirs"); }));
  EXPECT_TRUE(failsWith("does not exist", [&] { run("missing", "new"); }));
  EXPECT_FALSE(fs::exists(shoot.root / "new"));
}

TEST_P(Dataset, ACancelledRunLeavesNoneAndTwoRunsCannotShareAFolder) {
  Shoot shoot;
  shoot.walkAround(3);
  const ReconstructedScene scene = shoot.reconstruct([&](const ProgressReport& report) {
    EXPECT_TRUE(failsWith("another run is writing", [&] { shoot.reconstruct(); }));
    return std::string(report.unit) != "images undistorted";
  });
  EXPECT_TRUE(scene.models.empty());
  EXPECT_EQ(filesIn(shoot.root / "scene").size(), 2U);

  ReconstructorOptions options;
  options.photographs = shoot.root / "photos";
  EXPECT_EQ(Reconstructor(options)
                .run(shoot.root / "scene/distorted/database.db", shoot.root / "scene")
                .dataset.images.size(),
            3U);
  EXPECT_TRUE(fs::exists(shoot.root / "scene/distorted/database.db"));

  const auto mapAgain = [&] {
    Reconstructor(options).run(shoot.root / "scene/distorted/database.db", shoot.root / "other");
  };
  options.collection.masks = shoot.root / "scene/sparse";
  EXPECT_TRUE(failsWith("has no mask of any photograph", mapAgain));
  options.collection.camera = "PINHOLE,300,300,200,150";
  EXPECT_TRUE(failsWith("cannot change a database", mapAgain));
}

TEST_P(Dataset, AVideoReplacesTheFramesOfTheLastOne) {
  Shoot shoot;
  shoot.options.frames = 4;
  for (const char* name : {"first", "second"}) {
    const auto open = [&] {
      return [&, frames = 0](cv::Mat& frame) mutable {
        frame = shoot.room.photograph(shoot.lens, aroundTheBoxes(6 * frames));
        return ++frames <= 8;
      };
    };
    EXPECT_EQ(Reconstructor(shoot.options)
                  .run({{name, open}}, shoot.root / "scene")
                  .dataset.images.size(),
              4U);
  }
  EXPECT_EQ(
      Reconstructor().run(shoot.root / "scene/distorted/frames", shoot.root / "scene").photographs,
      4);
  for (const char* folder : {"scene/distorted/frames", "scene/images"}) {
    const auto files = filesIn(shoot.root / folder);
    ASSERT_EQ(files.size(), 4U);
    EXPECT_EQ(files.begin()->first.substr(0, 7), "second-");
  }
}

}  // namespace
}  // namespace annex::test
