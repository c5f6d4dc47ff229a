// Which photographs share a camera, and what their tags say of it.
#include "collection_gpu/tagged_files.hpp"
#include "support/room.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CollectionCameras);

TEST_P(CollectionCameras, ExifGivesTheFocalLengthAndSharesCameras) {
  Album album;
  const cv::Mat image = Walk{{80, 60}}.view(0);
  const std::string phone = exifWith("One", {{kFocalLength, 5}, {kEquivalentFocalLength, 28}});
  const auto reflex = [&](size_t width, size_t height) {
    return jpegWith(exifWith("Two", {{kFocalLength, 50},
                                     {kResolution, 22},
                                     {kResolutionUnit, 3},
                                     {kTakenWidth, width},
                                     {kTakenHeight, height}}),
                    image);
  };
  const double wide = 28 / 43.27 * 100;
  const std::vector<std::tuple<std::string, int, double, bool>> photos{
      {jpegWith(phone, image), 1, wide, true},
      {encoded(".jpg", image), 2, 96, false},
      {encoded(".jpg", image), 2, 96, false},
      {pngWith(phone, image), 1, wide, true},
      {jpegWith(phone, image.t()), 3, wide, true},
      {jpegWith(exifWith("One", {{kFocalLength, 9}, {kEquivalentFocalLength, 56}}), image), 4,
       2 * wide, true},
      {reflex(80, 60), 5, 110, true},
      {jpegWith(exifWith("Old", {{kFocalLength, 50}}), image), 6, 96, false},
      {jpegWith(exifWith("Old", {{kFocalLength, 50}}), image), 6, 96, false}};
  // One at a time, so that sharing must hold from run to run.
  for (size_t i = 0; i < photos.size(); ++i) {
    const auto& [file, camera, focalLength, isKnown] = photos[i];
    album.put(cv::format("%zu.jpg", i), file);
    album.run();
    const auto row = album
                         .query(
                             "SELECT camera_id, params, prior_focal_length FROM images JOIN "
                             "cameras USING (camera_id) ORDER BY image_id")
                         .at(i);
    EXPECT_EQ(row[0], std::to_string(camera)) << i;
    EXPECT_NEAR(valuesOf<double>(row[1]).at(0), focalLength, 1e-9) << i;
    EXPECT_EQ(row[2], isKnown ? "1" : "0") << i;
  }

  CollectionOptions options;
  options.singleCamera = true;
  options.camera = "OPENCV";
  album.put("0.jpg", reflex(80, 60));
  album.useDatabase("single.db");
  EXPECT_TRUE(warns(album.run(options), "4.jpg: is 60x80 but the shared camera is 80x60"));
  ASSERT_EQ(album.value("SELECT count(*) FROM cameras"), "1");
  EXPECT_LT(cv::norm(valuesOf<double>(album.value("SELECT params FROM cameras")),
                     std::vector<double>{110, 110, 40, 30, 0, 0, 0, 0}),
            1e-9);
}

TEST_P(CollectionCameras, AFocalLengthThatOtherTagsContradictIsAGuess) {
  const Album album;
  const cv::Mat image = Walk{{80, 60}}.view(0);
  const std::string whole =
      exifWith("One", {{kEquivalentFocalLength, 28}, {kTakenWidth, 80}, {kTakenHeight, 60}});
  album.put("a-whole.jpg", jpegWith(whole, image));
  album.put("cropped.jpg", jpegWith(whole, image.colRange(0, 50)));
  album.put(
      "rewritten.jpg",
      jpegWith(exifWith("Two", {{kFocalLength, 50}, {kResolution, 2000}, {kResolutionUnit, 3}}),
               image));
  album.put("zoomed.jpg",
            jpegWith(exifWith("One", {{kDigitalZoom, 2}, {kEquivalentFocalLength, 28}}), image));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.cameras, 4);
  EXPECT_EQ(summary.guessedFocalLengths, 3);
  EXPECT_EQ(album.value(
                "SELECT name FROM images JOIN cameras USING (camera_id) WHERE prior_focal_length"),
            "a-whole.jpg");
}

TEST_P(CollectionCameras, FramesShareOneUnlessTheirGeometryDisagrees) {
  const Album album;
  const Room room;
  const auto put = [&](const std::string& name, double degrees, double focalLength) {
    album.put(name,
              encoded(".png", room.photograph({{400, 300}, focalLength}, aroundTheBoxes(degrees))));
  };
  for (int i = 0; i < 6; ++i) put(cv::format("wide%d.png", i), 8 * i, 330);
  EXPECT_EQ(album.run().cameras, 1);
  put("zoomed.png", 20, 450);
  EXPECT_EQ(album.run().cameras, 2);
  EXPECT_EQ(album.value("SELECT name FROM images WHERE camera_id != 1"), "zoomed.png");
  put("other/frame.png", 4, 330);
  CollectionOptions options;
  options.maxFeatures = 500;
  options.overwrite = true;
  options.cameraPerFolder = true;
  EXPECT_EQ(album.run(options).cameras, 2);
  options.cameraPerFolder = false;
  options.cameraPerImage = true;
  EXPECT_EQ(album.run(options).cameras, 8);
}

TEST_P(CollectionCameras, HalfOfTheFramesMayBeZoomed) {
  const Album album;
  const Room room;
  for (int i = 0; i < 8; ++i) {
    const double focalLength = i % 2 == 0 ? 330 : 500;
    album.put(cv::format(i % 2 == 0 ? "wide%d.png" : "zoomed%d.png", i),
              encoded(".png", room.photograph({{400, 300}, focalLength}, aroundTheBoxes(6 * i))));
  }
  album.run();
  EXPECT_EQ(album.value("SELECT count(*) FROM images a JOIN images b USING (camera_id) "
                        "WHERE a.name LIKE 'wide%' AND b.name LIKE 'zoomed%'"),
            "0");
}

TEST_P(CollectionCameras, GpsIsStoredForOldAndNewColmaps) {
  const Album album;
  album.put("a.jpg", jpegWith(exifWithGps(36), Walk{{80, 60}}.view(0)));
  album.put("b.jpg", encoded(".jpg", Walk{{80, 60}}.view(1)));
  EXPECT_EQ(album.run().gpsPositions, 1);
  EXPECT_EQ(album.query("SELECT prior_tx, prior_ty, prior_tz FROM images"),
            (Table{{"-12.5", "-45.01", "120.0"}, {"", "", ""}}));
  EXPECT_EQ(valuesOf<double>(album.value("SELECT position FROM pose_priors")),
            (std::vector{-12.5, -45.01, 120.0}));
  EXPECT_EQ(album.value("SELECT count(*) FROM frame_data"), "2");
}

}  // namespace
}  // namespace annex::test
