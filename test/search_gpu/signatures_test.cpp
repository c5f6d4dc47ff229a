// Lists of signatures, and their errors.
#include "search_gpu/checks.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

using namespace std::string_literals;
using List = std::vector<std::pair<std::string, int>>;

List listOf(const std::vector<Signature>& signatures) {
  List list;
  for (const Signature& signature : signatures) list.emplace_back(signature.text, signature.flags);
  return list;
}

TEST(Signatures, AListReadsAlikeHoweverItWasSaved) {
  const List expected{{"#!/bin", 2}, {"FF d8?1 # JPEG", 1}, {"# two ", 2}};
  for (const char* list :
       {"#!/bin \t\r  hex:FF d8?1 # JPEG \n\xef\xbb\xbf text:# two ",
        "#!/bin\nhex:FF d8?1 # JPEG\ntext:# two ", "#!/bin\rhex: FF d8?1 # JPEG\rtext:# two \r",
        "\xef\xbb\xbf# A title\r\n#\r\n#!/bin\r\n \r\nHEX:\tFF d8?1 # JPEG\r\nText:# two \r\n\r\n"})
    EXPECT_EQ(listOf(SignatureSearcher::parse(list, Signature::IgnoreCase)), expected);
}

TEST(Signatures, ErrorsNameTheLine) {
  const auto refused = [](const std::string& words, const std::string& line, int flags = 0) {
    return failsWith("line 3: the pattern " + words,
                     [&] { SignatureSearcher::parse("good\n\n" + line + "\n", flags); });
  };
  EXPECT_TRUE(refused("'' is empty", "text:"));
  EXPECT_TRUE(refused("'# none' is empty", "hex: # none"));
  EXPECT_TRUE(refused("'FF G0' has no hex digit or ? at character 4", "hex:FF G0"));
  EXPECT_TRUE(refused("'F F' has a byte of one hex digit", "hex:F F"));
  EXPECT_TRUE(refused("'FFF' has a byte of one hex digit", "hex:FFF"));
  EXPECT_TRUE(refused("'?? ?\?' has only wildcards", "hex:?? ??"));
  EXPECT_TRUE(refused("'a\xc3' is not UTF-8", "a\xc3", Signature::Utf16));
  EXPECT_TRUE(refused("'" + std::string(40, 'a') + "...' is longer", std::string(65537, 'a')));
  EXPECT_TRUE(failsWith("line 1: there is a zero", [] { SignatureSearcher::parse("a\0b\0"s); }));
  EXPECT_TRUE(failsWith("line 2: is not UTF-8", [] { SignatureSearcher::parse("a\nM\xfcller"); }));
  EXPECT_TRUE(failsWith("UTF-16", [] { SignatureSearcher::parse("\xff\xfex"); }));
  EXPECT_TRUE(failsWith("signature 1: the pattern '' is",
                        [] { SignatureSearcher::create({{"a"}, {""}}); }));
  EXPECT_TRUE(failsWith("0 signatures", [] { SignatureSearcher::create({}); }));
}

TEST(Signatures, SurviveSaving) {
  const std::vector<Signature> signatures{
      {"\"\0\xff\n"s, 2}, {"4? 41", 1}, {std::string(9000, 'x'), 4}};
  const TemporaryFolder folder;
  for (const char* name : {"set.yml", "set.xml", "set.json"}) {
    SignatureSearcher::create(signatures)->save(folder / name);
    EXPECT_EQ(listOf(SignatureSearcher::load(folder / name)->getSignatures()), listOf(signatures));
  }
  const auto loadVersion1 = [&](const std::string& numbers) {
    putContent(folder / "a.yml",
               "%YAML:1.0\n---\nannex_SignatureSearcher:\n   formatVersion: 1\n"
               "   signatures: [ " +
                   numbers + " ]\n");
    return listOf(SignatureSearcher::load(folder / "a.yml")->getSignatures());
  };
  EXPECT_EQ(loadVersion1("1, 2, 2, 104, 105"), (List{{"hi", 2}}));
  EXPECT_TRUE(failsWith("signature 1 is damaged", [&] { loadVersion1("2, 2, 2, 104, 105"); }));
  EXPECT_TRUE(failsWith("signature 0 is damaged", [&] { loadVersion1("1, 2, 1, 300"); }));
}

}  // namespace
}  // namespace annex::test
