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
  EXPECT_TRUE(refused("'[2] 41' starts or ends with a gap", "hex:[2] 41"));
  EXPECT_TRUE(refused("'41 [2]' starts or ends with a gap", "hex:41 [2]"));
  EXPECT_TRUE(refused("'41 [3-2] 42' has no gap such as", "hex:41 [3-2] 42"));
  EXPECT_TRUE(refused("'41 [0-1048577] 42' has a gap above the limit", "hex:41 [0-1048577] 42"));
  EXPECT_TRUE(refused("'(41 | 42' lacks a )", "hex:(41 | 42"));
  EXPECT_TRUE(refused("'(41|)' has an empty alternative", "hex:(41|)"));
  std::string many;
  for (int i = 0; i < 13; ++i) many += "(41|42 43)";
  EXPECT_TRUE(
      failsWith("over 4096 combinations", [&] { SignatureSearcher::parse("hex:" + many); }));
  EXPECT_TRUE(failsWith("line 1: there is a zero", [] { SignatureSearcher::parse("a\0b\0"s); }));
  EXPECT_TRUE(failsWith("line 2: is not UTF-8", [] { SignatureSearcher::parse("a\nM\xfcller"); }));
  EXPECT_TRUE(failsWith("UTF-16", [] { SignatureSearcher::parse("\xff\xfex"); }));
  EXPECT_TRUE(failsWith("signature 1: the pattern '' is",
                        [] { SignatureSearcher::create({{"a"}, {""}}); }));
  EXPECT_TRUE(failsWith("0 signatures", [] { SignatureSearcher::create({}); }));
}

bool warns(const SignatureList& list, const std::string& words) {
  return std::any_of(list.warnings.begin(), list.warnings.end(), [&](const std::string& warning) {
    return warning.find(words) != std::string::npos;
  });
}

TEST(Signatures, YaraRulesNameWhatIsLeftOut) {
  const SignatureList list = SignatureSearcher::parseList(R"(import "pe"
    include "other.yar" /* rule no { */
    private rule One : tag {
      meta: text = "a } and $a = "
      strings:
        $a = "Say \"hi\"" wide ascii nocase private
        $ = { 4D 5A // }
              [2-4] ( 50 | 4E ) }
        $r = /a"}[\/]/is wide
        $x = "key" xor(1)
        $long = { 41 [0-2000000] 42 }
      condition: $a and #a > 1 and pe.sections[0].name matches /}/
    }
    rule Two { condition: true })");
  EXPECT_EQ(
      listOf(list.signatures),
      (List{
          {"Say \"hi\"", 2}, {"Say \"hi\"", 10}, {"4D 5A [2-4] ( 50 | 4E )", 1}, {"6A 64 78", 1}}));
  EXPECT_EQ(list.names, (std::vector<std::string>{"One:$a", "One:$a", "One:$", "One:$x"}));
  for (const char* words :
       {"conditions are not evaluated", "other.yar is not read", "line 9: One:$r is left out",
        "One:$long is left out", "Two has no strings"})
    EXPECT_TRUE(warns(list, words)) << words;
  EXPECT_EQ(
      listOf(SignatureSearcher::parseList("rule A { strings: $a = \"Café\" condition: $a }", 6)
                 .signatures),
      (List{{"Café", 6}}));
  EXPECT_TRUE(failsWith("line 1: the YARA rule A lacks",
                        [] { SignatureSearcher::parseList("rule A { strings: $a = \"b\""); }));
}

TEST(Signatures, ScalpelHeadersAndEscapesAreBytes) {
  const SignatureList types = SignatureSearcher::parseList(
      "#\tgif y 10 GIF\r\nwildcard *\n jpg y 10:20 \\xff*?\\s\\101 end\n htm n 5 <h\n x y 1 "
      "/a+/\n");
  EXPECT_EQ(listOf(types.signatures), (List{{"FF ?? 3F 20 41", 1}, {"3C 68", 3}}));
  EXPECT_EQ(types.names[0], "jpg");
  EXPECT_TRUE(warns(types, "line 5: x is left out"));
  for (const char* keywords : {"Account No 12345678 Barclays", "Box N 12 red\nledger\ninvoice"})
    EXPECT_EQ(SignatureSearcher::parseList(keywords).signatures[0].flags, 0) << keywords;
  const SignatureList lines =
      SignatureSearcher::parseList("rule one\nPK\\x03\ntext:\\x41\nC:\\new\nFF D8 FF\nhex: 41 # A");
  EXPECT_EQ(listOf(lines.signatures), (List{{"rule one", 0},
                                            {"PK\\x03", 0},
                                            {"50 4B 03", 1},
                                            {"\\x41", 0},
                                            {"C:\\new", 0},
                                            {"FF D8 FF", 0},
                                            {"41 # A", 1}}));
  EXPECT_EQ(lines.names.back(), "A");
  EXPECT_TRUE(warns(lines, "line 2: has escapes") && warns(lines, "line 5: looks like hex"));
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

TEST(Signatures, ScalpelsSpellingsAreReadAsScalpelReadsThem) {
  const SignatureList list =
      SignatureSearcher::parseList("a yes 9 C:\\U\\\"\nb no 9 \\a\\v\\477\nc Y 9 \\xZ\\\\\\");
  EXPECT_EQ(listOf(list.signatures),
            (List{{"43 3A 5C 55 5C 22", 1}, {"07 0B 5C 34 37 37", 3}, {"78 5A 5C 5C", 1}}));
}

TEST(Signatures, NoBreakSpacesSeparateScalpelsFieldsUnlessBlanksDo) {
  const SignatureList list = SignatureSearcher::parseList(
      "wildcard\u00a0*\n\u00a0gif\u00a0 y\u00a09\u00a0G*F\u00a0end\ntxt y 9 x\u00a0y");
  EXPECT_EQ(listOf(list.signatures), (List{{"47 ?? 46", 1}, {"78 C2 A0 79", 1}}));
}

TEST(Signatures, EveryKindOfListWarnsOfAnOpenGap) {
  for (const char* list :
       {"hex: 41 [2- ] 42", "rule r { strings: $a = { 41 [-] 42 } condition: $a }"})
    EXPECT_TRUE(warns(SignatureSearcher::parseList(list), "has a gap without an end")) << list;
}

TEST(Signatures, IncludedRulesAreReadOnceFromTheFolderOfTheirIncluder) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "more");
  putContent(folder / "all.yar", "import \"pe\"\ninclude \"more/a.inc\"\n");
  putContent(folder / "more/a.inc",
             R"(include "b" include "../all.yar" rule A { strings: $a = "a" condition: $a })");
  putContent(folder / "more/b", R"(rule B { strings: $b = "b" $r = /x/ condition: $b })");
  const SignatureList list = SignatureSearcher::readList(folder / "all.yar");
  EXPECT_EQ(list.names, (std::vector<std::string>{"B:$b", "A:$a"}));
  EXPECT_EQ(list.warnings.size(), 2U);
  EXPECT_TRUE(warns(list, "more/b: line 1: B:$r is left out"));
  std::filesystem::remove(folder / "more/b");
  EXPECT_TRUE(
      failsWith("more/b is not a file", [&] { SignatureSearcher::readList(folder / "all.yar"); }));
}

}  // namespace
}  // namespace annex::test
