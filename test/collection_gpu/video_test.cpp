// Which frames of a video are chosen.
#include <set>

#include <opencv2/imgproc.hpp>

#include "collection_gpu/album.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

// The view slides by 3 pixels a frame, except that it rests from frame 40 to 100. Only every third
// frame is sharp.
VideoSource slidingVideo(const std::string& name) {
  return {name, [scene = makeScene({800, 240}, 1)] {
            return [scene, next = 0](cv::Mat& frame) mutable {
              const int x = 3 * (next - std::clamp(next - 40, 0, 60));
              cv::blur(scene.colRange(x, x + 320), frame, {next % 3 == 0 ? 1 : 5, 1});
              return next++ < 180;
            };
          }};
}

TEST(Video, GivesSharpFramesByHowFarTheViewHasMoved) {
  const Album album;
  album.put("notes.txt", "kept");
  extractFrames({slidingVideo("walk")}, album.folder(), 60);
  const std::vector<std::string> names = extractFrames({slidingVideo("walk")}, album.folder());
  EXPECT_GE(names.size(), 8U);
  EXPECT_LE(names.size(), 45U);
  int resting = 0;
  for (const std::string& name : names) {
    const int frame = std::stoi(name.substr(5));
    EXPECT_TRUE(frame % 3 == 0 || frame > 177) << name;
    resting += frame > 40 && frame < 100 ? 1 : 0;
  }
  EXPECT_LE(resting, 1);
  EXPECT_EQ(contentOf(album.folder() + "/notes.txt"), "kept");
  CollectionOptions options;
  options.maxFeatures = 200;
  options.sequential = 1;
  const CollectionSummary summary = album.run(options);
  EXPECT_EQ(summary.images, names);
  EXPECT_EQ(summary.cameras, 1);
  EXPECT_EQ(summary.groups.size(), 1U);
}

TEST(Video, ACountIsSharedAmongTheVideos) {
  const Album album;
  const std::vector<std::string> names =
      extractFrames({slidingVideo("a"), slidingVideo("b")}, album.folder(), 11);
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), 11U);
  EXPECT_TRUE(failsWith("two videos have the name a", [&] {
    extractFrames({slidingVideo("a"), slidingVideo("a")}, album.folder());
  }));
  const VideoSource empty{"empty", [] { return [](cv::Mat& /*frame*/) { return false; }; }};
  EXPECT_TRUE(failsWith("empty", [&] { extractFrames({empty}, album.folder()); }));
}

TEST(Video, LeavesAnotherProgramsFramesAlone) {
  const Album album;
  album.put("walk-000001.jpg", "mine");
  EXPECT_TRUE(failsWith("walk-000001.jpg: was not written by cvannex",
                        [&] { extractFrames({slidingVideo("walk")}, album.folder()); }));
  EXPECT_EQ(contentOf(album.folder() + "/walk-000001.jpg"), "mine");
}

}  // namespace
}  // namespace annex::test
