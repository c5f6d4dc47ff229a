// Interrupted runs, additions, shared work, and databases that must be left alone.
#include <fstream>

#include "collection_gpu/album.hpp"

namespace annex::test {
namespace {

namespace fs = std::filesystem;

ANNEX_SUITE(CollectionResume);
ANNEX_GPU_SUITE(CollectionDevices);

// Only four images' features fit in the cache, and a task is one pair.
CollectionOptions cramped() {
  CollectionOptions options;
  options.maxFeatures = 131072;
  options.memory = 256;
  return options;
}

TEST_P(CollectionResume, RunsThatAreCutShortAddUpToAWholeOne) {
  Album album(6, {{160, 120}});
  album.put("2b.png", "no image");
  for (const int neighbours : {0, 3}) {
    CollectionOptions options = cramped();
    options.neighbours = neighbours;
    options.memory = 4096;
    album.useDatabase(cv::format("whole%d.db", neighbours));
    album.run(options);
    const auto whole = album.content();

    options.memory = 256;
    album.useDatabase(cv::format("pieces%d.db", neighbours));
    const auto briefly = [](const ProgressReport& at) {
      return at.unit == std::string("photographs indexed") || at.done < 3;
    };
    int runs = 1;
    while (runs < 20 && album.run(options, briefly).cancelled) ++runs;
    EXPECT_GT(runs, 4);
    EXPECT_TRUE(album.content() == whole);
    const std::string bytes = contentOf(album.database());
    EXPECT_EQ(album.run(options).newPairs, 0);
    EXPECT_TRUE(contentOf(album.database()) == bytes);
  }
}

TEST_P(CollectionResume, NewPhotographsLeaveTheOldRowsAlone) {
  const Album album(3);
  album.run();
  const auto before = album.content();
  album.put("+first.png", encoded(".png", Walk().view(3)));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.newImages, 1);
  EXPECT_EQ(summary.newPairs, 3);
  EXPECT_EQ(summary.verifiedPairs.size(), 6U);
  const auto after = album.content();
  for (const char* table :
       {"images", "keypoints", "descriptors", "matches", "two_view_geometries"}) {
    for (const auto& row : before.at(table))
      EXPECT_EQ(std::count(after.at(table).begin(), after.at(table).end(), row), 1) << table;
  }
}

TEST_P(CollectionResume, AddsToTheLayoutsOfLaterColmaps) {
  const Album album(2);
  album.run();
  for (const char* change :
       {"PRAGMA journal_mode = WAL", "ALTER TABLE descriptors RENAME TO old",
        "CREATE TABLE descriptors (image_id INTEGER PRIMARY KEY, type NOT NULL, rows, cols, data)",
        "INSERT INTO descriptors SELECT image_id, 0, rows, cols, data FROM old",
        "ALTER TABLE two_view_geometries ADD COLUMN camera1 BLOB"})
    album.query(change);
  album.put("2.png", encoded(".png", Walk().view(2)));
  EXPECT_EQ(album.run().verifiedPairs.size(), 3U);
  EXPECT_EQ(album.value("SELECT count(*) FROM frames"), "3");
}

TEST_P(CollectionResume, RefusesWhatItWouldSpoilAndChangesNothing) {
  const Album album(2);
  album.run();
  const std::string ours = contentOf(album.database());
  const auto refuses = [&](const std::string& words, const CollectionOptions& options = {}) {
    const std::string before = contentOf(album.database());
    EXPECT_TRUE(failsWith(words, [&] { album.run(options); }));
    EXPECT_TRUE(contentOf(album.database()) == before) << words;
    putContent(album.database(), ours);
  };
  album.put("2.png", encoded(".png", Walk().view(2)));
  for (const auto& [change, words] : std::map<std::string, std::string>{
           {"DROP TABLE annex_settings", "another program's features"},
           {"DROP TABLE images", "is not a COLMAP database"},
           {"INSERT INTO images (name, camera_id) VALUES ('x.jpg', 1)", "features of x.jpg"},
           {"UPDATE keypoints SET rows = 5 WHERE image_id = 2", "features of 1.png"},
           {"UPDATE annex_settings SET value = 3 WHERE name = 'formatVersion'",
            "format version 3"}}) {
    album.query(change);
    refuses(words);
  }
  putContent(album.database(), encoded(".png", Walk().view(0)));
  refuses("not a database");
  refuses("max features 8192, not 131072", cramped());
  for (const char* name : {"/0.png", "/1.png"}) fs::remove(album.folder() + name);
  refuses("of another folder");
  CollectionOptions options = cramped();
  options.overwrite = true;
  EXPECT_EQ(album.run(options).images, std::vector<std::string>{"2.png"});
}

TEST_P(CollectionResume, FollowsTheFolderAndClearedMatches) {
  const Album album(4);
  album.run();
  fs::remove(album.folder() + "/1.png");
  fs::rename(album.folder() + "/2.png", album.folder() + "/renamed.png");
  album.put("3.png", encoded(".png", Walk().view(4)));
  const CollectionSummary summary = album.run();
  EXPECT_EQ(summary.images, (std::vector<std::string>{"0.png", "renamed.png", "3.png"}));
  EXPECT_EQ(summary.newImages, 1);
  EXPECT_EQ(summary.newPairs, 2);
  EXPECT_TRUE(warns(summary, "removed from the database: 1.png"));
  for (const std::string table :
       {"keypoints", "descriptors", "matches", "two_view_geometries", "frames"})
    EXPECT_EQ(album.value("SELECT count(*) FROM " + table), "3") << table;
  for (const std::string table : {"matches", "two_view_geometries"}) {
    album.query("DELETE FROM " + table);
    EXPECT_EQ(album.run().newPairs, 3) << table;
  }
}

TEST_P(CollectionResume, ASecondRunIsKeptOutAndAnExceptionLosesNothing) {
  const Album album(3);
  const auto interrupt = [&](const ProgressReport& at) {
    if (at.done == 2) album.run();
    return true;
  };
  EXPECT_TRUE(failsWith("is open elsewhere", [&] { album.run({}, interrupt); }));
  {
    const std::ifstream other(album.database());
    EXPECT_TRUE(failsWith("is open elsewhere in this process", [&] { album.run(); }));
  }
  EXPECT_EQ(album.run().newImages, 1);
}

TEST_P(CollectionResume, BadSettingsAreNamed) {
  const auto failsFor = [](const std::string& words, auto change) {
    CollectionOptions options;
    change(options);
    return failsWith(words, [&] { return CollectionMatcher(options); });
  };
  EXPECT_TRUE(failsFor("maxFeatures is 0", [](auto& o) { o.maxFeatures = 0; }));
  EXPECT_TRUE(failsFor("memory is 1", [](auto& o) { o.memory = 1; }));
  EXPECT_TRUE(failsFor("a device is -1", [](auto& o) { o.devices = {-1}; }));
  EXPECT_TRUE(failsFor("one of SIMPLE_PINHOLE", [](auto& o) { o.camera = "FANCY"; }));
  EXPECT_TRUE(failsFor("must be PINHOLE,fx,fy,cx,cy", [](auto& o) { o.camera = "PINHOLE,1,2"; }));
  EXPECT_TRUE(failsFor("parameter 2", [](auto& o) { o.camera = "PINHOLE,1,nan,3,4"; }));
  EXPECT_TRUE(failsFor("must be positive", [](auto& o) { o.camera = "PINHOLE,1,0,3,4"; }));
  EXPECT_TRUE(failsWith("has no photographs", [] { Album().run(); }));
}

TEST_P(CollectionDevices, OneGpuNamedTwiceGivesTheContentOfOne) {
  Album album(7);
  CollectionOptions options = cramped();
  album.run(options);
  const auto alone = album.content();
  options.devices = {0, 0};
  album.useDatabase("shared.db");
  EXPECT_EQ(album.run(options).verifiedPairs.size(), 21U);
  EXPECT_TRUE(album.content() == alone);
}

}  // namespace
}  // namespace annex::test
