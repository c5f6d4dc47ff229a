// Which pairs are matched.
#include <set>

#include "collection_gpu/album.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CollectionPairs);

using NamePairs = std::set<std::vector<std::string>>;

NamePairs triedPairs(const Album& album) {
  const Table rows = album.query(
      "SELECT a.name, b.name FROM two_view_geometries, images a, images b "
      "WHERE a.image_id = pair_id / 2147483647 AND b.image_id = pair_id % 2147483647");
  return {rows.begin(), rows.end()};
}

void putSpecks(const Album& album, const std::vector<std::string>& names) {
  for (const std::string& name : names)
    album.put(name, encoded(".png", cv::Mat::zeros(4, 4, CV_8U)));
}

TEST_P(CollectionPairs, SequentialFollowsTheNumbersInTheNames) {
  const Album album;
  putSpecks(album, {"f10.png", "f8.png", "f100.png"});
  CollectionOptions options;
  options.sequential = 1;
  album.run(options);
  EXPECT_EQ(triedPairs(album), (NamePairs{{"f8.png", "f10.png"}, {"f10.png", "f100.png"}}));
  putSpecks(album, {"f9.png"});
  EXPECT_EQ(album.run(options).newPairs, 2);
  EXPECT_EQ(triedPairs(album).count({"f10.png", "f9.png"}), 1U);
  options.sequential = INT_MAX;
  EXPECT_EQ(album.run(options).triedPairs, 6);
}

TEST_P(CollectionPairs, AListIsReadAsPeopleSaveIt) {
  Album album;
  putSpecks(album, {"a.png", "day 1/b, c.png", "d.png", "e.png"});
  album.put("broken.png", "no image");
  CollectionOptions options;
  options.pairsFile = album.path("pairs.txt");
  int count = 0;
  for (const char* list :
       {"a.png day 1/b, c.png\nd.png a.png\na.png d.png\ne.png e.png\ne.png broken.png",
        "\ufeffa.png\tday 1\\b, c.png\r\n\r\n# a comment\r\n  D.PNG\t./a.png \r\n",
        "Pairs to match\nfirst,second\n,\n\"a.png\",\"day 1/b, c.png\"\n\"d.png\",\"a.png\"\n",
        "a.png,\"day 1/b, c.png\",0.93\nd.png a.png 17\n",
        "a.png; day 1/b, c.png;\rd.png|a.png\r"}) {
    putContent(options.pairsFile, list);
    album.useDatabase(std::to_string(++count));
    album.run(options);
    EXPECT_EQ(triedPairs(album), (NamePairs{{"a.png", "d.png"}, {"a.png", "day 1/b, c.png"}}))
        << list;
  }
  album.useDatabase("never.db");
  for (const auto& wrong : std::map<std::string, std::string>{
           {"a.png x.png\na.png d.png", "line 1: 'x.png' is not a photograph"},
           {"a.png d.png\r\nx.png y.png", "line 2: must have two names"},
           {"a.png\na.png d.png", "line 1: must have two names"},
           {"", "has no line with two names"},
           {{'a', 0, '.', 0}, "is not UTF-8"}}) {
    putContent(options.pairsFile, wrong.first);
    EXPECT_TRUE(failsWith(wrong.second, [&] { album.run(options); }));
  }
  EXPECT_FALSE(std::filesystem::exists(album.database()));
}

TEST_P(CollectionPairs, RetrievalFindsTheOtherViewsOfAScene) {
  const Album album;
  const auto putScene = [&](int scene) {
    for (int step = 0; step < 3; ++step)
      album.put(cv::format("%d-%d.png", step, scene),
                encoded(".png", Walk{{160, 120}, 1U + scene}.view(step)));
  };
  for (int scene = 0; scene < 4; ++scene) putScene(scene);
  putSpecks(album, {"plain.png"});
  CollectionOptions options;
  options.neighbours = 2;
  const CollectionSummary first = album.run(options);
  EXPECT_EQ(first.verifiedPairs.size(), 12U);
  EXPECT_EQ(first.triedPairs, 12 + 2);
  putScene(4);
  const CollectionSummary second = album.run(options);
  EXPECT_EQ(second.verifiedPairs.size(), 15U);
  EXPECT_EQ(second.newPairs, 3);
  options.neighbours = 1000;
  EXPECT_EQ(album.run(options).triedPairs, 16 * 15 / 2);
}

TEST_P(CollectionPairs, TheDefaultJoinsGroupsOfNearDuplicates) {
  const Album album;
  const cv::Mat scene = makeScene({240, 72}, 4);
  cv::RNG rng(1);
  for (int i = 0; i < 120; ++i) {
    cv::Mat noise(72, 96, CV_8U);
    rng.fill(noise, cv::RNG::UNIFORM, 0, 4);
    album.put(cv::format("%d/%d.png", i % 3, i),
              encoded(".png", scene.colRange(24 * (i % 3), 24 * (i % 3) + 96) + noise));
  }
  CollectionOptions options;
  options.maxFeatures = 60;
  const CollectionSummary summary = album.run(options);
  EXPECT_EQ(summary.groups.size(), 1U);
  EXPECT_LT(summary.triedPairs, 120 * 119 / 4);
}

}  // namespace
}  // namespace annex::test
