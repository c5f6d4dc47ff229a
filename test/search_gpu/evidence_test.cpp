// Folders, split images and pipes.
#include <sys/stat.h>

#include "search_gpu/checks.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SearchEvidence);

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

// A line for each match, with its context, and for each note.
Lines linesFor(const Signature& signature, const fs::path& path,
               const EvidenceOptions& options = {}) {
  Lines lines;
  EvidenceSink sink;
  sink.matches = [&](const std::string& file, const std::vector<SignatureMatch>& matches,
                     const EvidenceBytes& around) {
    for (const SignatureMatch& match : matches) {
      const size_t place = match.offset - around.offset;
      lines.push_back(
          fs::path(file).filename().string() + " " + std::to_string(match.offset) + " " +
          std::string(around.bytes.substr(place - options.context, signature.text.size())));
    }
    return true;
  };
  sink.note = [&](const std::string& message, bool) {
    const std::string text = message.substr(message.find(": ") + 2);
    lines.push_back(text.substr(0, text.find(',')));
  };
  searchEvidence(*SignatureSearcher::create({signature}), {path}, sink, options);
  return lines;
}

TEST_P(SearchEvidence, AFolderCountsItsArchivesAndKeepsWordsApart) {
  const TemporaryFolder folder;
  putContent(folder / "a", "a key");
  putContent(folder / "b", "key");
  putContent(folder / "c", "keys");
  putContent(folder / "d.zip", "PK\3\4");
  putContent(folder / "e.gz", "\x1f\x8b\x08" + std::string(2 << 20, '.') + "key");
  EXPECT_EQ(linesFor({"key", Signature::FullWord}, folder / ""),
            (Lines{"a 2 key", "b 0 key", "e.gz 2097155 key",
                   "the content of 2 archives was not searched"}));
  EXPECT_NE(packingWarningFor(folder / "d.zip").find("ZIP"), std::string::npos);
  EXPECT_EQ(packingWarningFor(folder / "a"), "");
}

TEST_P(SearchEvidence, ASplitImageIsOneDisk) {
  const TemporaryFolder folder;
  putContent(folder / "disk.001", std::string(1021, '.') + ">ke");
  putContent(folder / "disk.002", "y" + std::string(1023, '.'));
  putContent(folder / "disk.003", "key");
  EXPECT_EQ(
      linesFor({"key"}, folder / "", {false, false, 1}),
      (Lines{"its 3 parts are searched as one disk", "disk.001 1022 >ke", "disk.001 2048 .ke"}));
  EXPECT_EQ(linesFor({"key"}, folder / "", {true}), Lines{"disk.003 0 key"});

  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{"key"}});
  Matches matches;
  searcher->searchFile(folder / "disk.001", into(matches));
  EXPECT_EQ(matches, (Matches{{1022, 0}, {2048, 0}}));
  fs::remove(folder / "disk.002");
  EXPECT_TRUE(failsWith("disk.002: this part", [&] { searcher->searchFile(folder / "disk.001"); }));
  EXPECT_TRUE(
      failsWith("disk.002: this part", [&] { searchEvidence(*searcher, {folder / ""}, {}); }));
}

TEST_P(SearchEvidence, ProgressCanEndTheWaitForAPipe) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  int reports = 0;
  EvidenceSink sink;
  sink.progress = [&](const ProgressReport&) { return ++reports % 2 != 0; };
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{"key"}});
  searchEvidence(*searcher, {folder / "pipe"}, sink);
  searcher->setProgressCallback(sink.progress);
  EXPECT_EQ(searcher->searchFile(folder / "pipe"), 0);
  EXPECT_EQ(reports, 4);
}

}  // namespace
}  // namespace annex::test
