// What is found, against a naive search.
#include "search_gpu/checks.hpp"

namespace annex::test {
namespace {

using namespace std::string_literals;

ANNEX_SUITE(Search);
ANNEX_SUITE(SearchAtScale);

std::string hexOf(const std::string& bytes, double wildShare, cv::RNG& rng) {
  std::string digits;
  for (const char byte : bytes) digits += cv::format("%02x", static_cast<uint8_t>(byte));
  const unsigned kept = rng(digits.size());
  for (size_t i = 0; i < digits.size(); ++i)
    digits[i] = i != kept && rng.uniform(0.0, 1.0) < wildShare ? '?' : digits[i];
  return digits;
}

// Cut from the data, or planted in it, so that most occur.
reference::Pattern randomPattern(std::string& data, int shortest, cv::RNG& rng) {
  std::string text = data.substr(rng(data.size() - shortest + 1), shortest + rng(1 << rng(8)));
  if (rng(5) == 0) text.back() ^= 1;
  if (rng(3) == 0) return {hexOf(text, rng(3) * 0.2, rng), true};
  if (rng(4) != 0) return {text, false, rng(4) == 0};
  std::string wide;
  for (char& letter : text) wide += {letter &= 0x7f, '\0'};
  data.insert(rng(data.size()), '\0' + wide);
  return {text, false, rng(2) == 0, true};
}

void expectAllWaysToFind(const Matches& expected, const std::string& data,
                         SignatureSearcher& searcher, cv::RNG& rng) {
  Stream& stream = Stream::Null();
  const int skew = rng.uniform(0, 16);
  const GpuMat padded(rowOf(data.substr(0, 1) + std::string(skew, 'a') + data + data), stream);
  const GpuMat device = padded.colRange(1 + skew, 1 + skew + static_cast<int>(data.size()));
  GpuMat found;
  searcher.find(device, found);
  ASSERT_EQ(matchesOf(found), expected);
  ASSERT_EQ(searcher.search(device), expected.size());

  searcher.setChunkSize(data.size() / 5 + rng(data.size()) + 1);
  Matches matches;
  const cv::Ptr<SignatureSearcher::Feed> feed = searcher.open(into(matches));
  for (size_t done = 0, size = 0; done < data.size(); done += size) {
    size = std::min<size_t>(rng(1 << rng(12)), data.size() - done);
    feed->write(&data[done], size);
  }
  ASSERT_EQ(feed->finish(), expected.size());
  ASSERT_EQ(matches, expected);
}

void expectRandomTrials(int first, int end) {
  const std::vector<std::string> alphabets{"", "ab",  "aAbB@`\0 "s, "\0\0\0\0\0\0\0\xff"s,
                                           "", "acgt"};
  for (int seed = first; seed < end; ++seed) {
    SCOPED_TRACE(seed);
    cv::RNG rng(seed * 7919 + 1);
    const int shortest = seed % 5 < 2 ? 8 + 8 * (seed % 2) : 1;
    std::string data =
        randomBytes(shortest + rng(1 << rng(seed < 12 ? 14 : 18)), rng, alphabets[seed % 6]);
    std::vector<reference::Pattern> patterns(1 + rng(1 << rng(7)));
    std::vector<Signature> signatures;
    for (reference::Pattern& p : patterns) {
      p = randomPattern(data, shortest, rng);
      signatures.push_back({p.text, (p.hex ? Signature::Hex : 0) |
                                        (p.utf16 ? Signature::Utf16 : 0) |
                                        (p.ignoreCase ? Signature::IgnoreCase : 0)});
    }
    expectAllWaysToFind(reference::search(data, patterns), data,
                        *SignatureSearcher::create(signatures), rng);
  }
}

TEST_P(Search, AgreesWithANaiveSearch) { expectRandomTrials(0, 12); }
TEST_P(SearchAtScale, AgreesWithANaiveSearch) { expectRandomTrials(12, 400); }

TEST_P(Search, FindsNestedMatchesAndThoseAtBothEnds) {
  EXPECT_EQ(matchesIn("abstracted", {{"abstractedness"}, {"acted"}, {"abstracted"}, {"a"}, {"d"}}),
            (Matches{{0, 2}, {0, 3}, {5, 1}, {5, 3}, {9, 4}}));
  EXPECT_EQ(matchesIn("ab", {{"b\0"s}, {"?? 61", Signature::Hex}, {"62 ??", Signature::Hex}}),
            Matches{});
  EXPECT_EQ(matchesIn("", {{"a"}}), Matches{});
}

TEST_P(Search, OnlyLettersIgnoreCase) {
  EXPECT_EQ(matchesIn("aB@ Ab` AB@", {{"ab@", Signature::IgnoreCase}, {"Ab"}}),
            (Matches{{0, 0}, {4, 1}, {8, 0}}));
  // U+4E61 has the byte of 'a', and U+4E41 that of 'A'.
  EXPECT_EQ(
      matchesIn("\x61\x4e-\x41\x4e", {{"\xe4\xb9\xa1", Signature::Utf16 | Signature::IgnoreCase}}),
      (Matches{{0, 0}}));
}

TEST_P(Search, CaseFoldsInEveryAlphabet) {
  const auto offsetsOf = [](const std::string& word, const std::string& data, int flags = 0) {
    std::vector<uint64_t> offsets;
    for (const auto& match : matchesIn(data, {{word, Signature::IgnoreCase | flags}}))
      offsets.push_back(match.first);
    return offsets;
  };
  using Offsets = std::vector<uint64_t>;
  EXPECT_EQ(offsetsOf("Пароль", "пАРОЛЬ парόль пароль"), (Offsets{0, 26}));
  EXPECT_EQ(offsetsOf("οδός", "ΟΔΌΣ οδόσ οδος"), (Offsets{0, 9}));
  EXPECT_EQ(offsetsOf("éÇa", "ÉçA eca"), (Offsets{0}));
  EXPECT_EQ(offsetsOf("straße", "STRAẞE strasse Straße"), (Offsets{0, 17}));
  EXPECT_EQ(offsetsOf("ı", "I i ı İ"), (Offsets{4}));
  // The bits that Р and р share are also those of Ѐ.
  EXPECT_EQ(offsetsOf("р", "РЀ"), (Offsets{0}));
  EXPECT_EQ(offsetsOf("я", "я\x2f\x04\x04\x4f", Signature::Utf16Le), (Offsets{2}));
}

TEST_P(Search, FindsBothUtf16FormsOnceEach) {
  const std::string utf8 = "\xc3\xa9\xf0\x9f\x98\x80";
  EXPECT_EQ(matchesIn(utf8 + "\xe9\0\x3d\xd8\0\xde"s + "\0\xe9\xd8\x3d\xde\0"s,
                      {{utf8, Signature::Utf16}}),
            (Matches{{0, 0}, {6, 0}, {12, 0}}));
  EXPECT_EQ(matchesIn("a\0"s, {{"a", Signature::Utf16}}), (Matches{{0, 0}}));
}

TEST_P(SearchAtScale, DenseMatchesComeInBoundedBatches) {
  const std::string data(5000000, 'A');
  const cv::Ptr<SignatureSearcher> searcher =
      SignatureSearcher::create({{"41 4? 41 41", Signature::Hex}});
  EXPECT_EQ(searcher->searchMemory(data.data(), data.size()), 4999997);
  uint64_t next = 0;
  const auto sink = [&](const std::vector<SignatureMatch>& batch) {
    EXPECT_LE(batch.size(), 1 << 20);
    return std::all_of(batch.begin(), batch.end(),
                       [&](const SignatureMatch& match) { return match.offset == next++; });
  };
  searcher->searchMemory(data.data(), data.size(), sink);
  EXPECT_EQ(next, 4999997);
  GpuMat found;
  searcher->find(GpuMat(rowOf(data)), found);
  ASSERT_EQ(found.rows, 4999997);
  EXPECT_EQ(matchesOf(found.row(4000000)), (Matches{{4000000, 0}}));
}

TEST_P(SearchAtScale, FindJoinsTheBatchesOfManyChunksInAnyKindOfOutput) {
  constexpr int kCount = 2500000;
  const std::string data(kCount + 1, 'A');
  const cv::Ptr<SignatureSearcher> searcher = SignatureSearcher::create({{"B"}, {"AA"}});
  searcher->setChunkSize(1200001);
  cv::Mat_<int> expected(kCount, 4, 0);
  for (int i = 0; i < kCount; ++i) expected(i, 0) = i;
  expected.col(2) = 1;

  cv::Mat plain;
  cv::Mat wide(kCount, 5, CV_32S);
  cv::Mat region = wide.colRange(1, 5);
  cv::Mat_<int> typed;
  GpuMat onDevice;
  searcher->find(rowOf(data), plain);
  searcher->find(rowOf(data), region);
  searcher->find(rowOf(data), typed);
  searcher->find(rowOf(data), onDevice);
  cv::Mat downloaded;
  onDevice.download(downloaded);
  for (const cv::Mat& found : {plain, wide.colRange(1, 5), cv::Mat(typed), downloaded})
    EXPECT_EQ(cv::norm(found, expected, cv::NORM_INF), 0);
}

TEST_P(SearchAtScale, TheLongestPatternsInRunsOfZeros) {
  std::string data(300000, 0);
  data[100000] = 1;
  const std::string zeros(65535, 0);
  const Matches matches = matchesIn(data, {{zeros + '\1'}, {zeros + '\0'}, {'\1' + zeros}});
  EXPECT_EQ(matches.size(), 2 + (100000 - 65535) + (199999 - 65535));
  EXPECT_EQ(matches[100000 - 65535], (Matches::value_type{100000 - 65535, 0}));
}

TEST_P(SearchAtScale, AMillionSignatures) {
  cv::RNG rng(1);
  const std::string data = randomBytes(3000000, rng);
  std::vector<Signature> signatures;
  Matches expected;
  for (int i = 0; i < 1000000; ++i) {
    expected.emplace_back(2 * i, i);
    signatures.push_back({data.substr(expected.back().first, 7 + i % 20)});
  }
  EXPECT_TRUE(matchesIn(data, signatures) == expected);
  signatures.push_back({"a"});
  EXPECT_TRUE(failsWith("1000001 signatures", [&] { SignatureSearcher::create(signatures); }));
}

}  // namespace
}  // namespace annex::test
