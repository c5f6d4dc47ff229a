// Files that were saved otherwise, cut short or damaged.
#include <gtest/gtest.h>

#include <opencv2/core.hpp>

#include "readers/readers.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

std::string fileFor(std::string_view reader) {
  return contentOf(projectFolder() / "test/readers/files" / reader);
}

TEST(Readers, TakeFilesFromWindows) {
  for (const std::string_view reader : kTextReaders) {
    std::string changed = "\xef\xbb\xbf";
    for (const char letter : fileFor(reader))
      changed += letter == '\n' ? "\r\n" : std::string(1, letter);
    EXPECT_TRUE(reads(reader, fileFor(reader))) << reader;
    EXPECT_TRUE(reads(reader, changed + "\r\n")) << reader;
  }
}

TEST(Readers, RefuseSavedObjectsThatAreCutShort) {
  for (const std::string_view reader : {"model.yml", "tuning.json", "searcher.xml"}) {
    const std::string whole = fileFor(reader);
    for (size_t size = 0; size < whole.find_last_of("0123456789"); ++size)
      ASSERT_FALSE(reads(reader, whole.substr(0, size))) << reader << " cut at " << size;
  }
}

TEST(Readers, RefuseBinaryModelsThatAreCutShort) {
  for (const std::string_view reader : {"cameras.bin", "images.bin", "points3D.bin"}) {
    const std::string whole = fileFor(reader);
    for (size_t size = 0; size < whole.size(); ++size)
      ASSERT_FALSE(reads(reader, whole.substr(0, size))) << reader << " cut at " << size;
  }
}

TEST(Readers, TakeCommentsAboveTheYamlHeader) {
  for (const char* name : {"optimizer.yml", "model.yml"}) {
    for (const char* above : {"# Zoë's\n", "\n", "\xef\xbb\xbf# one\r\n\r\n# two\r\n"}) {
      EXPECT_TRUE(reads(name, above + fileFor(name))) << above;
      EXPECT_FALSE(reads(name, above)) << above;
    }
  }
}

TEST(Readers, RefuseYamlOnWhichOpenCvWouldNotReturn) {
  const std::string whole = fileFor("optimizer.yml");
  for (const std::string& text :
       {whole + "...\n- 1\n\n", whole + "... - 1\n\n", whole + "...\n---\n a: 1\nabc- 1\n\n",
        std::string("%YAML:1.0\n---\n{ a: 1 }\nabc- 1\n\n")}) {
    EXPECT_FALSE(reads("optimizer.yml", text)) << text;
  }
  EXPECT_TRUE(reads("optimizer.yml", whole + "... # appended\n\n---\n# more\nother: 1\n...\n"));
}

TEST(Readers, AnswerAnyDamageWithAResultOrAMessage) {
  cv::RNG rng(1);
  std::vector<std::string_view> readers(kTextReaders.begin(), kTextReaders.end());
  readers.insert(readers.end(), kBinaryReaders.begin(), kBinaryReaders.end());
  for (const std::string_view reader : readers) {
    const std::string whole = fileFor(reader);
    ASSERT_TRUE(reads(reader, whole)) << reader;
    for (size_t place = 0; place < whole.size(); ++place) {
      std::string changed = whole;
      changed[place] = rng(2) == 0 ? whole[rng(whole.size())] : static_cast<char>(rng(256));
      ASSERT_NO_THROW(reads(reader, whole.substr(0, place))) << reader << " cut at " << place;
      ASSERT_NO_THROW(reads(reader, changed)) << changed;
    }
  }
}

}  // namespace
}  // namespace annex::test
