// Folders and files as people have them.
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "collection_gpu/album.hpp"

namespace annex::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

ANNEX_SUITE(CollectionFiles);

std::string bigEndian(size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> 8 * bytes);
  return text;
}

enum Tag {
  kOrientation = 0x112,
  kFocalLength = 0x920a,
  kTakenWidth = 0xa002,
  kTakenHeight = 0xa003,
  kResolution = 0xa20e,
  kResolutionUnit = 0xa210,
  kEquivalentFocalLength = 0xa405
};

// A TIFF structure with the make, a model of three letters, a quarter turn, and these tags.
std::string exifWith(const std::string& model, const std::map<Tag, size_t>& tags) {
  const auto entry = [](int tag, int type, int count, const std::string& value) {
    return bigEndian(tag, 2) + bigEndian(type, 2) + bigEndian(count, 4) + value;
  };
  std::string text = "MM\0*\0\0\0\x08\0\x04"s + entry(0x10f, 2, 4, "Foo\0"s) +
                     entry(0x110, 2, 4, model + '\0') + entry(kOrientation, 3, 1, "\0\x06\0\0"s) +
                     entry(0x8769, 4, 1, bigEndian(62, 4)) + bigEndian(0, 4) +
                     bigEndian(tags.size(), 2);
  const size_t end = text.size() + 12 * tags.size() + 4;
  std::string fractions;
  for (const auto& [tag, value] : tags) {
    if (tag == kFocalLength || tag == kResolution) {
      text += entry(tag, 5, 1, bigEndian(end + fractions.size(), 4));
      fractions += bigEndian(10 * value, 4) + bigEndian(10, 4);
    } else {
      text += entry(tag, 3, 1, bigEndian(value << 16, 4));
    }
  }
  return text + bigEndian(0, 4) + fractions;
}

std::string jpegWith(const std::string& exif, const cv::Mat& image) {
  return encoded(".jpg", image)
      .insert(2, "\xff\xe1" + bigEndian(exif.size() + 8, 2) + "Exif\0\0"s + exif);
}

std::string pngWith(const std::string& exif, const cv::Mat& image) {
  uint32_t check = ~0U;
  for (const char byte : "eXIf" + exif) {
    check ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) check = check >> 1 ^ (check % 2) * 0xedb88320U;
  }
  constexpr size_t kEndOfHeader = 33;
  return encoded(".png", image)
      .insert(kEndOfHeader, bigEndian(exif.size(), 4) + "eXIf" + exif + bigEndian(~check, 4));
}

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

TEST_P(CollectionFiles, ExifGivesTheFocalLengthAndSharesCameras) {
  Album album;
  const cv::Mat image = Walk{{80, 60}}.view(0);
  const std::string phone = exifWith("One", {{kFocalLength, 5}, {kEquivalentFocalLength, 28}});
  const auto reflex = [&](size_t width, size_t height) {
    return jpegWith(exifWith("Two", {{kFocalLength, 50},
                                     {kResolution, 20},
                                     {kResolutionUnit, 3},
                                     {kTakenWidth, width},
                                     {kTakenHeight, height}}),
                    image);
  };
  const double wide = 28 / 43.27 * 100;
  const std::vector<std::tuple<std::string, int, double, bool>> photos{
      {jpegWith(phone, image), 1, wide, true},
      {encoded(".jpg", image), 2, 96, false},
      {encoded(".jpg", image), 3, 96, false},
      {pngWith(phone, image), 1, wide, true},
      {jpegWith(phone, image.t()), 4, wide, true},
      {jpegWith(exifWith("One", {{kFocalLength, 9}, {kEquivalentFocalLength, 56}}), image), 5,
       2 * wide, true},
      {reflex(80, 60), 6, 100, true},
      {jpegWith(exifWith("Old", {{kFocalLength, 50}}), image), 7, 96, false},
      {jpegWith(exifWith("Old", {{kFocalLength, 50}}), image), 7, 96, false}};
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
  album.put("0.jpg", reflex(160, 120));
  album.useDatabase("single.db");
  EXPECT_TRUE(warns(album.run(options), "4.jpg: is 60x80 but the shared camera is 80x60"));
  ASSERT_EQ(album.value("SELECT count(*) FROM cameras"), "1");
  EXPECT_EQ(valuesOf<double>(album.value("SELECT params FROM cameras")),
            (std::vector<double>{50, 50, 40, 30, 0, 0, 0, 0}));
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
  EXPECT_TRUE(failsWith("with another mask", [&] {
    options.masks.clear();
    album.run(options);
  }));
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
