// Folders and files as people have them.
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "collection_gpu/tagged_files.hpp"

namespace annex::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

ANNEX_SUITE(CollectionFiles);

// Uncompressed.
std::string turnedTiff(const cv::Mat& image, int orientation) {
  const std::map<int, size_t> tags{{256, image.cols},  {257, image.rows}, {258, 8},
                                   {259, 1},           {262, 1},          {273, 8},
                                   {274, orientation}, {278, image.rows}, {279, image.total()}};
  std::string file = "MM\0*"s + bigEndian(8 + image.total(), 4) +
                     std::string(image.datastart, image.dataend) + bigEndian(tags.size(), 2);
  for (const auto& [tag, value] : tags)
    file += bigEndian(tag, 2) + bigEndian(3, 2) + bigEndian(1, 4) + bigEndian(value << 16, 4);
  return file + bigEndian(0, 4);
}

TEST_P(CollectionFiles, FindsThePhotographsAndNamesTheRest) {
  Album album;
  const std::string photo = encoded(".jpg", Walk{{80, 60}}.view(0));
  const std::vector<std::string> names{"A.JPG", "bare", "it's \"b\".Jpeg", "été/日本/c.jpg",
                                       "\xff.jpg"};
  for (const std::string& name : names) album.put(name, photo);
  for (const char* name :
       {"._A.JPG", ".cache/d.jpg", "@eaDir/e.jpg", "notes.txt", "1.CR2", "2.cr2"})
    album.put(name, photo);
  fs::create_directory_symlink("..", album.folder() + "/été/up");
  fs::create_symlink("nowhere", album.folder() + "/lost.jpg");
  album.useDatabase("photos/inside.db");
  album.run();
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.images, names);
  EXPECT_TRUE(warns(summary, ": 1.CR2 and 1 more like it; notes.txt"));
  EXPECT_TRUE(warns(summary, "left out lost.jpg: No such file"));
  EXPECT_EQ(summary.warnings.size(), 2U);
}

TEST_P(CollectionFiles, EveryKindOfFileGivesTheFeaturesOfItsStoredPixels) {
  const Album album;
  cv::Mat colour;
  cv::applyColorMap(Walk{{161, 118}}.view(0), colour, cv::COLORMAP_BONE);
  const std::string jpeg = encoded(".jpg", colour);
  const cv::Mat grey =
      cv::imdecode(std::vector<char>(jpeg.begin(), jpeg.end()), cv::IMREAD_GRAYSCALE);
  ASSERT_GT(cv::norm(grey, cv::NORM_INF), 128);
  const auto scaled = [&](int depth, double white) {
    cv::Mat result;
    grey.convertTo(result, depth, white / 255);
    return result;
  };
  std::map<std::string, std::string> files{
      {"plain.jpg", jpeg},
      {"padded.jpg", std::string(jpeg).insert(jpeg.size() - 2, 100, '\0') + "a film follows"},
      {"unended.jpg", jpeg.substr(0, jpeg.size() - 2)},
      {"turned.jpg", jpegWith(exifWith("One", {}), colour)},
      {"progressive.jpg", encoded(".jpg", colour, {cv::IMWRITE_JPEG_PROGRESSIVE, 1})},
      {"misnamed.png", jpeg},
      {"turned.png", pngWith(exifWith("One", {}), grey)},
      {"16.png", encoded(".png", scaled(CV_16U, 65535))},
      {"12.tif", encoded(".tif", scaled(CV_16U, 4095))},
      {"float.tif", encoded(".tif", scaled(CV_32F, 1))},
      {"grey.bmp", encoded(".bmp", grey)}};
  for (const int orientation : {2, 3, 6})
    files[cv::format("turned%d.tif", orientation)] = turnedTiff(grey, orientation);
  for (const auto& file : files) album.put(file.first, file.second);
  CollectionOptions options;
  options.sequential = 1;
  ASSERT_EQ(album.run(options).warnings, std::vector<std::string>());
  ASSERT_GT(album.keypoints("grey.bmp").size(), 50U);
  for (const auto& file : files)
    EXPECT_TRUE(album.keypoints(file.first) == album.keypoints("grey.bmp")) << file.first;
}

std::map<std::string, std::string> damagedFiles() {
  const cv::Mat image = Walk().view(0);
  const std::string jpeg = encoded(".jpg", image);
  const std::string cut = jpeg.substr(0, jpeg.size() / 2);
  return {
      {"empty.jpg", ""},
      {"text.jpg", "<html>"},
      {"header.jpg", jpeg.substr(0, 100)},
      {"cut.jpg", cut},
      {"closed.jpg", cut + "\xff\xd9"},
      {"zeroed.jpg", std::string(jpeg).replace(cut.size(), 4096, 4096, '\0')},
      {"marked.jpg", std::string(jpeg).replace(cut.size(), 2, "\xff\xc4")},
      {"thumbnail.jpg", jpegWith(exifWith("One", {}) + "\xff\xd9", image).substr(0, cut.size())},
      {"cut.png", encoded(".png", image).substr(0, 5000)}};
}

TEST_P(CollectionFiles, ADamagedPhotographIsNamedAndLeftOut) {
  const Album album;
  for (const auto& file : damagedFiles()) album.put(file.first, file.second);
  EXPECT_TRUE(failsWith("no photograph could be used", [&] { album.run(); }));
  album.put("whole.jpg", encoded(".jpg", Walk().view(0)));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.images, std::vector{"whole.jpg"s});
  for (const auto& file : damagedFiles())
    EXPECT_TRUE(warns(summary, "left out " + file.first + ": "));
  EXPECT_TRUE(warns(summary, "cut.jpg: is cut short"));
}

TEST_P(CollectionFiles, RandomDamageEndsInFeaturesOrAWarning) {
  const Album album;
  const cv::Mat image = Walk{{40, 30}}.view(0);
  const std::string exif =
      exifWith("One", {{kFocalLength, 5}, {kResolution, 9}, {kResolutionUnit, 4}});
  cv::RNG random(5);
  for (int i = 0; i < 200; ++i) {
    std::string file = jpegWith(exif, image);
    for (int k = 0; k < 3; ++k)
      file[random.uniform(3, i % 2 == 0 ? 140 : static_cast<int>(file.size()))] =
          static_cast<char>(random.next());
    album.put(cv::format("%d.jpg", i), file);
  }
  CollectionOptions options;
  options.sequential = 1;
  const CollectionSummary summary = album.run(options);
  EXPECT_GT(summary.images.size(), 50U);
  EXPECT_EQ(summary.images.size() + summary.warnings.size(), 200U);
}

TEST_P(CollectionFiles, MasksAndTransparencyKeepFeaturesOut) {
  const Album album(4);
  cv::Mat left = cv::Mat::zeros(180, 240, CV_8U);
  left.colRange(0, 100) = 1;
  album.put("masks/0.png.png", encoded(".png", left));
  album.put("masks/1.png", encoded(".png", left));
  album.put("masks/2.png.png", encoded(".png", left.t()));
  cv::Mat cutOut;
  cv::merge(std::vector{Walk().view(0), Walk().view(0), Walk().view(0), cv::Mat(left * 255)},
            cutOut);
  album.put("cut-out.png", encoded(".png", cutOut));
  CollectionOptions options;
  options.masks = album.folder() + "/masks";
  options.maxImageSize = 200;
  options.maxFeatures = 40;
  const CollectionSummary summary = album.run(options);
  EXPECT_TRUE(warns(summary, "2.png: its mask is 180x240 but its stored pixels are 240x180"));
  EXPECT_TRUE(warns(summary, "no mask was found for 3.png and 1 more"));
  ASSERT_EQ(summary.images.size(), 4U);
  for (const std::string& name : summary.images) {
    float rightmost = 0;
    for (const cv::Vec6f& row : album.keypoints(name)) rightmost = std::max(rightmost, row[0]);
    EXPECT_EQ(rightmost < 101, name != "3.png") << name;
    EXPECT_EQ(album.keypoints(name).size(), 40U) << name;
  }
  EXPECT_TRUE(failsWith("was made with masks on, not off", [&] {
    options.masks.clear();
    album.run(options);
  }));
}

TEST_P(CollectionFiles, OneMaskServesAll) {
  const Album album(2);
  cv::Mat left = cv::Mat::zeros(180, 240, CV_8U);
  left.colRange(0, 100) = 255;
  album.put("mask.png", encoded(".png", left));
  CollectionOptions options;
  options.masks = album.folder() + "/mask.png";
  ASSERT_EQ(album.run(options).images.size(), 2U);
  for (const cv::Vec6f& row : album.keypoints("1.png")) ASSERT_LT(row[0], 101);
}

TEST_P(CollectionFiles, DeepImagesOfLittleContrastHaveFeatures) {
  const Album album(1);
  const auto put = [&](const std::string& name, int depth, double low, double high,
                       double highlight) {
    cv::Mat values;
    Walk().view(0).convertTo(values, depth, (high - low) / 255, low);
    values({9, 9, 3, 3}) = highlight;
    album.put(name, encoded(".tif", values));
  };
  put("kelvin.tif", CV_16U, 29000, 29600, 29600);
  put("frost.tif", CV_32F, -25, -5, -5);
  put("glint.tif", CV_32F, 0, 1, 500);
  EXPECT_EQ(album.run().verifiedPairs.size(), 6U);
  for (const char* name : {"kelvin.tif", "frost.tif", "glint.tif"})
    EXPECT_GT(album.keypoints(name).size(), album.keypoints("0.png").size() * 9 / 10) << name;
}

TEST_P(CollectionFiles, APanoramaIsLeftOutAndAWidePhotographIsNot) {
  const Album album;
  const cv::Mat paint = Walk{{400, 400}}.view(0);
  cv::Mat_<cv::Vec2f> places(150, 300);
  places.forEach([](cv::Vec2f& place, const int* at) {
    const double radius = 150 * std::sin((at[0] + 0.5) * CV_PI / 150);
    place = cv::Vec2d(200 + radius * std::cos(at[1] * CV_PI / 150),
                      200 + radius * std::sin(at[1] * CV_PI / 150));
  });
  cv::Mat sphere;
  cv::remap(paint, sphere, places, cv::noArray(), cv::INTER_LINEAR);
  album.put("sphere.png", encoded(".png", sphere));
  album.put("wide.png", encoded(".png", paint({0, 100, 300, 150})));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.images, std::vector{"wide.png"s});
  EXPECT_TRUE(warns(summary, "360-degree panorama"));
}

#ifdef ANNEX_WITH_NVJPEG
ANNEX_GPU_SUITE(CollectionNvjpeg);

void expectTheContentOfTheCpusDecoder(Album& album) {
  CollectionOptions options;
  options.maxImageSize = 300;
  options.jpegDecoder = CollectionOptions::JpegDecoder::Cpu;
  const CollectionSummary expected = album.run(options);
  const auto content = album.content();
  options.jpegDecoder = CollectionOptions::JpegDecoder::Nvjpeg;
  album.useDatabase("nvjpeg.db");
  try {
    EXPECT_EQ(album.run(options).warnings, expected.warnings);
  } catch (const cv::Exception& error) {
    if (error.err == "this GPU has no JPEG decoder") GTEST_SKIP() << error.err;
    throw;
  }
  EXPECT_TRUE(album.content() == content);
}

TEST_P(CollectionNvjpeg, DecodesEveryKindAsTheCpuDoes) {
  Album album;
  for (int i = 0; i < 12; ++i) {
    cv::Mat image = Walk{{233 + 17 * i, 181 + i}}.view(i % 4);
    if (i % 2 == 0) cv::applyColorMap(image, image, cv::COLORMAP_BONE);
    album.put(cv::format("%d.jpg", i), encoded(".jpg", image,
                                               {cv::IMWRITE_JPEG_PROGRESSIVE, i % 5 == 4 ? 1 : 0,
                                                cv::IMWRITE_JPEG_RST_INTERVAL, i % 3}));
  }
  expectTheContentOfTheCpusDecoder(album);
}

TEST_P(CollectionNvjpeg, ADamagedFileDoesNotGetThePixelsOfAnother) {
  Album album;
  for (const auto& file : damagedFiles()) album.put(file.first, file.second);
  for (int i = 0; i < 40; ++i)
    album.put(cv::format("%d.jpg", i),
              encoded(".jpg", Walk().view(i % 4), {cv::IMWRITE_JPEG_QUALITY, 50 + i}));
  expectTheContentOfTheCpusDecoder(album);
}
#endif

}  // namespace
}  // namespace annex::test
