// Gaps, alternatives and YARA rules, against a plain reference and against libyara.
#include <set>

#include "search_gpu/checks.hpp"
#include "search_gpu/libyara.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SearchGaps);

const std::string kLetters = "abAc";

// A random hex string, with its meaning: from the places where it may start to those where it ends.
struct Hex {
  using Places = std::set<size_t>;
  using Step = std::function<Places(const std::string&, const Places&)>;

  void add(const std::string& own, const std::string& inYara, Step step) {
    text += own + ' ';
    forYara += inYara + ' ';
    steps.push_back(std::move(step));
  }

  Places ends(const std::string& data, Places places) const {
    for (size_t i = 0; i < steps.size() && !places.empty(); ++i) places = steps[i](data, places);
    return places;
  }

  void addByte(cv::RNG& rng) {
    const int letter = static_cast<uint8_t>(kLetters[rng(4)]);
    const int kind = rng.uniform(0, 12);
    const std::string digits = cv::format("%02X", letter);
    std::string others;
    for (const char other : kLetters)
      others += other == letter ? "" : cv::format(others.empty() ? "( %02X" : " | %02X", other);
    const std::string own = kind == 0   ? "~" + digits
                            : kind == 1 ? digits.substr(0, 1) + "?"
                            : kind == 2 ? "?" + digits.substr(1)
                                        : digits;
    // libyara has ~ from version 4.3 on.
    add(own, kind == 0 ? others + " )" : own, [=](const std::string& data, const Places& places) {
      const int mask = kind == 1 ? 0xf0 : kind == 2 ? 0x0f : 0xff;
      Places after;
      for (const size_t at : places) {
        if (at < data.size() && (((data[at] ^ letter) & mask) == 0) != (kind == 0))
          after.insert(at + 1);
      }
      return after;
    });
  }

  void addGap(cv::RNG& rng, int longest) {
    const size_t least = rng(3) == 0 ? rng(longest) : 0;
    const size_t most = rng(4) == 0 && least > 0 ? least : least + 1 + rng(longest);
    const std::string gap =
        least == most ? cv::format("[%zu]", least) : cv::format("[%zu-%zu]", least, most);
    add(gap, gap, [=](const std::string& /*data*/, const Places& places) {
      Places after;
      for (const size_t at : places) {
        for (size_t end = std::max(at + least, after.empty() ? 0 : *after.rbegin());
             end <= at + most; ++end)
          after.insert(after.end(), end);
      }
      return after;
    });
  }

  void addAlternatives(cv::RNG& rng, int depth) {
    std::vector<Hex> options;
    std::string own;
    std::string inYara;
    for (unsigned left = 2 + rng(2); left > 0; --left) {
      const Hex& option = options.emplace_back(random(rng, 3, depth + 1));
      own += (own.empty() ? "(" : "|") + option.text;
      inYara += (inYara.empty() ? "(" : "|") + option.forYara;
    }
    add(own + ")", inYara + ")", [=](const std::string& data, const Places& places) {
      Places after;
      for (const Hex& option : options) after.merge(option.ends(data, places));
      return after;
    });
  }

  static Hex random(cv::RNG& rng, int longestGap, int depth = 0) {
    Hex hex;
    const unsigned parts = 1 + rng(depth == 0 ? 4 : 2);
    for (unsigned part = 0; part < parts; ++part) {
      if (part > 0 && rng(depth == 0 ? 4 : 2) != 0) hex.addGap(rng, longestGap);
      if (depth < 2 && part < 2 && rng(4 + 4 * depth) == 0) {
        hex.addAlternatives(rng, depth);
        continue;
      }
      for (unsigned left = 1 + rng(depth == 0 && rng(4) == 0 ? 9 : 3); left > 0; --left)
        hex.addByte(rng);
    }
    return hex;
  }

  std::string text;
  std::string forYara;
  std::vector<Step> steps;
};

TEST_P(SearchGaps, AgreeWithAPlainReferenceInAnyChunks) {
  for (int seed = 0; seed < 60; ++seed) {
    cv::RNG rng(seed * 7919 + 1);
    const std::string data = randomBytes(1 + rng(1500), rng, seed % 7 == 0 ? "aaaaaab" : kLetters);
    std::vector<Hex> all(1 + rng(5));
    std::vector<Signature> signatures;
    signatures.reserve(all.size());
    for (Hex& hex : all)
      signatures.push_back({(hex = Hex::random(rng, seed % 4 == 0 ? 90 : 8)).text, Signature::Hex});
    Matches expected;
    for (size_t at = 0; at < data.size(); ++at) {
      for (size_t i = 0; i < all.size(); ++i) {
        if (!all[i].ends(data, {at}).empty()) expected.emplace_back(at, i);
      }
    }
    const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create(signatures);
    GpuMat found;
    searcher->find(GpuMat(rowOf(data)), found);
    ASSERT_EQ(matchesOf(found), expected) << seed;
    searcher->setChunkSize(50 + rng(data.size()));
    ASSERT_EQ(searcher->searchMemory(data.data(), data.size()), expected.size()) << seed;
    Matches matches;
    const cv::Ptr<SignatureSearcher::Feed> feed = searcher->open(into(matches));
    feed->write(data.data(), data.size());
    feed->finish();
    ASSERT_EQ(matches, expected) << seed;
  }
}

// Trying each gap's lengths in turn would take 10^24 steps at every offset.
TEST_P(SearchGaps, RunsOfOneByteDoNotMultiplyTheGaps) {
  std::string data(1200000, 'a');
  std::string text;
  for (int i = 0; i < 8; ++i) text += "61 [0-1000] ";
  const cv::Ptr<SignatureSearcher> searcher =
      SignatureSearcher::create({{text + "62", Signature::Hex},
                                 {text + "~61", Signature::Hex},
                                 {"61 61 [0-1048576] 63 [-] 64", Signature::Hex}});
  EXPECT_EQ(searcher->searchMemory(data.data(), data.size()), 0);
  data[900000] = 'b';
  EXPECT_EQ(searcher->searchMemory(data.data(), data.size()), 2 * 8001);
  data.replace(1100000, 2, "cd");
  EXPECT_EQ(searcher->searchMemory(data.data(), data.size()), 3 * 8001 + 1048577 - 2);
  EXPECT_EQ(searcher->getLongestMatch(), 4 + 1048576 + 65536);
}

// On the GPU, a whole warp searches a gap of more than 4 KiB.
TEST_P(SearchGaps, WideGapsInRandomBytesAndInZeros) {
  cv::RNG rng(1);
  std::string data = randomBytes(200001, rng);
  data.replace(50000, 30000, 30000, '\0');
  for (const size_t at : {3, 20000, 120000, 199990}) data.replace(at, 6, "\xd8\x01..AB");
  struct Case {
    std::string first, hex, last;
    size_t gap;
  };
  for (const Case& one : {Case{"\xd8", "D8 [0-5000] 41 42", "AB", 5000},
                          {"\xd8\x01", "D8 01 [0-70000] 41 42", "AB", 70000},
                          {std::string(4, '\0'), "00 00 00 00 [0-9000] 50", "P", 9000}}) {
    Matches expected;
    size_t next = 0;
    for (size_t at = data.find(one.first); at != std::string::npos;
         at = data.find(one.first, at + 1)) {
      const size_t end = at + one.first.size();
      if (next < end) next = data.find(one.last, end);
      if (next - end <= one.gap) expected.emplace_back(at, 0);
    }
    ASSERT_FALSE(expected.empty()) << one.hex;
    EXPECT_EQ(matchesIn(data, {{one.hex, Signature::Hex}}), expected) << one.hex;
  }
}

#ifdef ANNEX_WITH_YARA
TEST_P(SearchGaps, RulesGiveTheOffsetsOfLibyara) {
  for (int seed = 0; seed < 150; ++seed) {
    cv::RNG rng(seed * 104729 + 1);
    const bool hasText = seed % 3 == 0;
    std::string data = randomBytes(2000, rng, kLetters);
    std::string ours = "rule R : tag {\n meta:\n  note = \"$x = }\"\n strings:\n";
    std::string theirs = ours;
    for (int i = 0; i < 4; ++i) {
      const Hex hex = Hex::random(rng, 12);
      const std::string word = randomBytes(2 + rng(4), rng, kLetters) + (i == 0 ? "\\xe9" : "");
      const std::string text = '"' + word + '"' + (rng(2) == 0 ? " nocase" : "") +
                               (rng(2) == 0 ? " wide" : "") + (rng(2) == 0 ? " ascii" : "");
      ours += cv::format("  $s%d = ", i) + (hasText ? text : "{ " + hex.text + "/* } */ }") +
              " // $y\n";
      theirs += cv::format("  $s%d = ", i) + (hasText ? text : "{ " + hex.forYara + "}") + "\n";
      for (const char letter : hasText ? word.substr(0, word.find('\\')) + "\xe9" : "")
        data += {letter, '\0'};
    }
    const std::string end = " condition:\n  any of them\n}\n";
    const SignatureList list = SignatureSearcher::parseList(ours + end);
    Named found;
    for (const auto& [offset, signature] : matchesIn(data, list.signatures))
      found.emplace(offset, list.names[signature]);
    ASSERT_EQ(found, matchesOfYara(theirs + end, data)) << seed << ": " << ours;
  }
}
#else
TEST_P(SearchGaps, RulesGiveTheOffsetsOfLibyara) { GTEST_SKIP() << "built without libyara"; }
#endif

}  // namespace
}  // namespace annex::test
