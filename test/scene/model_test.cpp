// COLMAP's model files.
#include <annex/scene.hpp>

#include "support/backend_test.hpp"

namespace annex::test {
namespace {

ColmapModel smallModel() {
  ColmapModel model;
  model.cameras[3] = {
      CameraModel::OpenCv, {640, 480}, {500.125, 501, 320, 240, -0.1, 1.0 / 3, 1e-5, 0}, false};
  model.images = {{7, "a b/\xC3\xA4.jpg", 3, {0.1, -2, 0.3, 1, 2, 3}, {{1.5, 2.5}, {0.1, 7}}},
                  {9, "empty.jpg", 3, {}, {}},
                  {8, "c.jpg", 3, {}, {{4, 5}}}};
  model.points = {{int64_t{1} << 40, {0.1, 2, -3}, {255, 0, 7}, 0.25, {{7, 1}, {8, 0}}}};
  return model;
}

void expectSmallModel(const ColmapModel& found) {
  const ColmapModel model = smallModel();
  EXPECT_EQ(found.cameras.at(3).parameters, model.cameras.at(3).parameters);
  ASSERT_EQ(found.images.size(), model.images.size());
  for (size_t i = 0; i < model.images.size(); ++i) {
    EXPECT_EQ(found.images[i].name, model.images[i].name);
    EXPECT_EQ(found.images[i].keypoints, model.images[i].keypoints);
    EXPECT_LT(cv::norm(found.images[i].pose - model.images[i].pose), 1e-14);
  }
  ASSERT_EQ(found.points.size(), 1U);
  EXPECT_EQ(found.points[0].id, model.points[0].id);
  EXPECT_EQ(found.points[0].position, model.points[0].position);
  EXPECT_EQ(found.points[0].colour, model.points[0].colour);
  EXPECT_EQ(found.points[0].track, model.points[0].track);
}

TEST(ModelFiles, KeepEveryValueInBothFormats) {
  const TemporaryFolder folder;
  for (const auto format : {ColmapModel::Format::Binary, ColmapModel::Format::Text}) {
    smallModel().write(folder / "model", format);
    EXPECT_EQ(ColmapModel::formatOf(folder / "model"), format);
    expectSmallModel(ColmapModel::read(folder / "model"));
  }
}

TEST(ModelFiles, MayComeFromAWindowsEditor) {
  const TemporaryFolder folder;
  smallModel().write(folder / "", ColmapModel::Format::Text);
  for (const char* name : {"cameras.txt", "images.txt", "points3D.txt"}) {
    std::string text = "\xEF\xBB\xBF";
    for (const char letter : contentOf(folder / name))
      text += letter == '\n' ? "\r\n" : std::string(1, letter);
    putContent(folder / name, text + "\r\n\r\n");
  }
  expectSmallModel(ColmapModel::read(folder / ""));
  for (const char* name : {"cameras.txt", "images.txt", "points3D.txt"}) {
    std::string text = contentOf(folder / name);
    text.erase(std::remove(text.begin(), text.end(), '\n'), text.end());
    putContent(folder / name, text);
  }
  expectSmallModel(ColmapModel::read(folder / ""));
}

TEST(ModelFiles, AreRefusedWhereverTheyAreCut) {
  const TemporaryFolder folder;
  for (const char* name : {"cameras.bin", "images.bin", "points3D.bin"}) {
    smallModel().write(folder / "");
    const std::string whole = contentOf(folder / name);
    for (size_t size = 0; size < whole.size(); size += 3) {
      putContent(folder / name, whole.substr(0, size));
      ASSERT_TRUE(failsWith(name, [&] { ColmapModel::read(folder / ""); })) << size;
    }
  }
  ColmapModel model = smallModel();
  model.points[0].track[0][1] = 2;
  EXPECT_TRUE(failsWith("keypoint 2 of image 7", [&] { model.write(folder / "other"); }));
}

}  // namespace
}  // namespace annex::test
