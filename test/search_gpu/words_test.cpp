// Whole words, and YARA's fullword and xor.
#include "search_gpu/checks.hpp"
#include "search_gpu/libyara.hpp"

namespace annex::test {
namespace {

using namespace std::string_literals;

ANNEX_SUITE(SearchWords);

TEST_P(SearchWords, AWordHasNoLetterOrDigitBesideIt) {
  EXPECT_EQ(matchesIn("key keys 1key _key.key", {{"key", Signature::FullWord}}),
            (Matches{{0, 0}, {15, 0}, {19, 0}}));
  EXPECT_EQ(matchesIn("\0a\0k\0 \0k\0b\0 \0k"s, {{"k", Signature::FullWord | Signature::Utf16Be}}),
            (Matches{{12, 0}}));
  EXPECT_TRUE(failsWith("cannot be FullWord", [] {
    SignatureSearcher::create({{"41 [1-2] 42", Signature::Hex | Signature::FullWord}});
  }));
}

TEST_P(SearchWords, TheEdgesOfChunksAreNoEdgesOfWords) {
  cv::RNG rng(1);
  const std::string data = randomBytes(700, rng, "a \0"s);
  const cv::Ptr<SignatureSearcher> searcher =
      SignatureSearcher::create({{"a", Signature::FullWord | Signature::Utf16}, {"a "}});
  Matches whole;
  searcher->searchMemory(data.data(), data.size(), into(whole));
  for (const size_t chunk : {1, 2, 3, 64}) {
    searcher->setChunkSize(chunk);
    Matches inMemory;
    Matches fed;
    searcher->searchMemory(data.data(), data.size(), into(inMemory));
    const auto feed = searcher->open(into(fed));
    feed->write(data.data(), data.size());
    feed->finish();
    EXPECT_EQ(inMemory, whole) << chunk;
    EXPECT_EQ(fed, whole) << chunk;
  }
}

#ifdef ANNEX_WITH_YARA
TEST_P(SearchWords, ModifiersGiveTheOffsetsOfLibyara) {
  cv::RNG rng(2);
  std::string data;
  for (int i = 0; i < 2000; ++i) {
    const auto key = static_cast<char>(rng(2) == 0 ? 0 : rng(4) * 0x11);
    const bool isWide = rng(2) == 0;
    for (const char letter : std::string(rng(2) == 0 ? "abc" : "ab\xe9"))
      data += std::string{static_cast<char>(letter ^ key), key}.substr(0, isWide ? 2 : 1);
    data += randomBytes(rng(4), rng, "x1 \0\0"s);
  }
  for (const char* modifiers :
       {"fullword", "fullword wide", "fullword wide ascii nocase", "xor", "xor(0x11)",
        "xor(1-40) wide", "xor wide ascii", "xor(17-34) fullword", "xor wide fullword"}) {
    const std::string rule =
        cv::format(R"(rule R { strings: $a = "abc" %s $b = "ab\xe9" %s condition: any of them })",
                   modifiers, modifiers);
    const SignatureList list = SignatureSearcher::parseList(rule);
    Named found;
    for (const auto& [offset, signature] : matchesIn(data, list.signatures))
      found.emplace(offset, list.names[signature]);
    EXPECT_FALSE(found.empty());
    EXPECT_EQ(found, matchesOfYara(rule, data)) << modifiers;
  }
}
#endif

}  // namespace
}  // namespace annex::test
