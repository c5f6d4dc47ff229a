// The ways that data comes in.
#include <fstream>
#include <thread>

#include <sys/stat.h>

#include "search_gpu/checks.hpp"
#include "support/folders.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SearchInput);
ANNEX_SUITE(SearchInputAtScale);
ANNEX_GPU_SUITE(SearchOnGpuAtScale);

const std::string kNeedle = "\x81needle\x93\xf1\x07";

TEST_P(SearchInput, AMatchAtEveryPlaceAcrossChunks) {
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{kNeedle}, {"dl"}});
  searcher->setChunkSize(16);
  for (uint64_t offset = 0; offset + kNeedle.size() <= 40; ++offset) {
    const std::string data = std::string(40, '.').replace(offset, kNeedle.size(), kNeedle);
    Matches matches;
    searcher->searchMemory(data.data(), data.size(), into(matches));
    EXPECT_EQ(matches, (Matches{{offset, 0}, {offset + 4, 1}}));
  }
}

TEST_P(SearchInputAtScale, LargeChunksFromTheHostKeepTheirOrder) {
  std::string data(100'000'007, '.');
  Matches expected;
  for (uint64_t offset = 3; offset + kNeedle.size() <= data.size(); offset += 999'983) {
    data.replace(offset, kNeedle.size(), kNeedle);
    expected.emplace_back(offset, 0);
  }
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{kNeedle}});
  searcher->setChunkSize(17 * 999'983 + 5);
  Stream stream;
  Matches matches;
  searcher->searchMemory(data.data(), data.size(), into(matches), stream);
  EXPECT_EQ(matches, expected);
}

TEST_P(SearchInput, RegionsAreTheirRowsOneAfterAnother) {
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{"cdef"}, {"M"}});
  const cv::Mat region = asRegion(rowOf("abcdefabcdef").reshape(2, 3));
  Stream stream;
  const GpuMat wide(cv::repeat(region, 1, 2), stream);
  Matches matches;
  searcher->search(region, into(matches), stream);
  searcher->search(wide.colRange(0, 2), into(matches), stream);
  EXPECT_EQ(matches, (Matches{{2, 0}, {8, 0}, {2, 0}, {8, 0}}));
  cv::Mat rows;
  searcher->find(region, rows);
  EXPECT_EQ(rows.ptr<SignatureMatch>(1)->offset, 8);
  searcher->find(GpuMat(), rows);
  EXPECT_TRUE(rows.empty());
}

TEST_P(SearchInput, ReadsFilesAndPipes) {
  cv::RNG rng(1);
  const std::string data = kNeedle + randomBytes(5000000, rng) + kNeedle;
  const Matches expected{{0, 0}, {data.size() - kNeedle.size(), 0}};
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{kNeedle}});
  searcher->setChunkSize(2000001);
  const TemporaryFolder folder;
  putContent(folder / "file", data);
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  std::thread writer([&] { putContent(folder / "pipe", data); });
  for (const char* name : {"pipe", "file"}) {
    Matches matches;
    searcher->searchFile(folder / name, into(matches));
    EXPECT_EQ(matches, expected);
  }
  writer.join();
  putContent(folder / "empty", "");
  EXPECT_EQ(searcher->searchFile(folder / "empty"), 0);
  EXPECT_TRUE(failsWith("absent: No such file", [&] { searcher->searchFile(folder / "absent"); }));
  EXPECT_TRUE(failsWith("cannot be read at offset 0", [&] { searcher->searchFile(folder / ""); }));
}

TEST_P(SearchInput, CanBeEndedAndUsedAgain) {
  const std::string data(1000, 'a');
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{"a"}});
  searcher->setChunkSize(100);
  EXPECT_EQ(searcher->searchMemory(data.data(), 1000, [](const auto&) { return false; }), 100);
  const auto feed = searcher->open([](const auto&) -> bool { throw std::out_of_range("mine"); });
  EXPECT_THROW(feed->write(data.data(), 1000), std::out_of_range);
  EXPECT_TRUE(failsWith("finished or failed", [&] { feed->finish(); }));
  EXPECT_EQ(searcher->searchMemory(data.data(), 1000), 1000);
  searcher->setProgressCallback([](const ProgressReport& report) {
    EXPECT_EQ(report.total, 1000);
    EXPECT_EQ(report.value, report.done);
    return report.done < 300;
  });
  EXPECT_EQ(searcher->searchMemory(data.data(), 1000), 300);
}

const Matches kFarMatches{
    {(uint64_t{1} << 30) - 3, 0}, {(uint64_t{1} << 32) - 5, 0}, {(uint64_t{1} << 32) + 77, 0}};

TEST_P(SearchInputAtScale, OffsetsPast4GiBInAFile) {
  const TemporaryFolder folder;
  {
    std::ofstream sparse(folder / "image", std::ios::binary);
    for (const auto& match : kFarMatches)
      sparse.seekp(static_cast<std::streamoff>(match.first)) << kNeedle;
  }
  Matches matches;
  SignatureSearcher::create({{kNeedle}})->searchFile(folder / "image", into(matches));
  EXPECT_EQ(matches, kFarMatches);
}

TEST_P(SearchOnGpuAtScale, OffsetsPast4GiBOnTheDevice) {
  if (Stream::Null().deviceInfo().freeMemory < size_t{6} << 30) GTEST_SKIP() << "needs 6 GiB";
  GpuMat image(4097, 1 << 20, CV_8U);
  image.setTo(0);
  for (const auto& match : kFarMatches)
    GpuMat(1, static_cast<int>(kNeedle.size()), CV_8U, image.data + match.first)
        .upload(rowOf(kNeedle));
  GpuMat found;
  SignatureSearcher::create({{kNeedle}})->find(image, found);
  EXPECT_EQ(matchesOf(found), kFarMatches);
}

}  // namespace
}  // namespace annex::test
