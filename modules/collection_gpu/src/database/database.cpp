#include "database/database.hpp"

#include <utility>

#include <annex/detail/error.hpp>
#include <annex/detail/pair_id.hpp>

namespace annex::collection {
namespace {

using detail::blobOf;
using detail::require;
using detail::Row;

// Version 2 adds annex_files, annex_still and annex_candidates, and COLMAP's frames.
constexpr int kFormatVersion = 2;

constexpr const char* kOwnTables = R"(
CREATE TABLE IF NOT EXISTS annex_settings (name TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS annex_cameras (camera_id INTEGER PRIMARY KEY NOT NULL, key BLOB);
CREATE TABLE IF NOT EXISTS annex_images (
  image_id INTEGER PRIMARY KEY NOT NULL, keypoints INTEGER NOT NULL, fingerprint INTEGER NOT NULL,
  neighbours INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS annex_files (image_id INTEGER PRIMARY KEY NOT NULL, head INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS annex_still (
  pair_id INTEGER PRIMARY KEY NOT NULL, matches INTEGER NOT NULL, is_backdrop INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS annex_candidates (pair_id INTEGER PRIMARY KEY NOT NULL, data BLOB NOT NULL);
)";

constexpr const char* kRemedy = "; give --overwrite to start again, or name a new file";

StoredPair summaryOf(const cv::Vec2i& ids, int inliers, const PairGeometry& geometry) {
  using Kind = PairGeometry::Kind;
  const bool counts = inliers >= kLeastMatches && geometry.kind != Kind::Watermark;
  const bool isEpipolar =
      counts && (geometry.kind == Kind::Calibrated || geometry.kind == Kind::Uncalibrated);
  return {ids, counts ? inliers : 0, 0, {}, isEpipolar ? geometry.fundamental : cv::Matx33d()};
}

}  // namespace

StoredPair summaryOf(const cv::Vec2i& ids, const PairResult& result) {
  StoredPair pair = summaryOf(ids, static_cast<int>(result.inliers.size()), result.geometry);
  pair.candidates = static_cast<int>(result.candidates.size());
  pair.stillness = result.stillness;
  return pair;
}

Database::Database(const std::string& path, const Settings& settings,
                   const CollectionOptions& options)
    : colmap_(path), connection_(colmap_.connection()) {
  const bool isEmpty = !connection_.hasRows("images") &&
                       !connection_.hasRows("two_view_geometries") &&
                       !connection_.hasRows("matches");
  if (isEmpty || options.overwrite) {
    create(settings, options.overwrite);
  } else if (const std::string difference = differenceFrom(settings); difference.empty()) {
    requireOurFeatures();
  } else {
    require(options.overwriteIfDifferent, path, ": was made with ", difference,
            "; use the same settings", kRemedy);
    create(settings, true);
  }
}

void Database::create(const Settings& settings, bool overwrites) {
  transaction([&] {
    if (overwrites) colmap_.dropTables();
    for (const char* own : {"settings", "cameras", "images", "files", "still", "candidates"})
      connection_.runScript((std::string("DROP TABLE IF EXISTS annex_") + own).c_str());
    colmap_.createTables();
    connection_.runScript(kOwnTables);
    set("formatVersion", kFormatVersion);
    for (const auto& entry : settings) {
      if (!entry.second.empty())
        connection_.run("INSERT INTO annex_settings VALUES (?, ?)", entry.first, entry.second);
    }
  });
}

int64_t Database::setting(const std::string& name) {
  return connection_.number("SELECT value FROM annex_settings WHERE name = ?", name);
}

void Database::set(const std::string& name, int64_t value) {
  connection_.run(
      "INSERT INTO annex_settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
      name, value);
}

std::string Database::differenceFrom(const Settings& settings) {
  const std::string& path = connection_.path();
  require(connection_.hasTable("annex_settings"), path,
          ": holds another program's features, which ours must not be mixed with", kRemedy);
  Settings stored;
  connection_.query("SELECT name, value FROM annex_settings",
                    [&](const Row& row) { stored.emplace(row.bytes(0), row.bytes(1)); });
  const int64_t version = setting("formatVersion");
  require(version >= 1 && version <= kFormatVersion, path, ": has format version ",
          stored["formatVersion"], " but this release knows only up to ", kFormatVersion);
  for (const auto& [name, value] : settings) {
    const auto shown = [](const std::string& text) { return text.empty() ? "off" : text; };
    // Version 1 does not say whether there were masks.
    if (stored[name] != value && (version > 1 || name != "masks"))
      return name + " " + shown(stored[name]) + ", not " + shown(value);
  }
  return {};
}

void Database::requireOurFeatures() {
  connection_.query(
      "SELECT name FROM images LEFT JOIN annex_images AS ours USING (image_id) "
      "LEFT JOIN keypoints AS k USING (image_id) LEFT JOIN descriptors AS d USING (image_id) "
      "WHERE ours.keypoints IS NULL OR k.rows != ours.keypoints OR d.rows != ours.keypoints",
      [&](const Row& row) {
        detail::reject(connection_.path(),
                       ": another program has added or changed the features of ", row.bytes(0),
                       kRemedy);
      });
}

void Database::migrate() {
  if (setting("formatVersion") == kFormatVersion) return;
  transaction([&] {
    colmap_.createTables();
    connection_.runScript(kOwnTables);
    set("formatVersion", kFormatVersion);
    set("pairs", connection_.number("SELECT count(*) FROM two_view_geometries"));
  });
}

std::vector<StoredImage> Database::images() {
  std::vector<StoredImage> all;
  const bool hasHeads = connection_.hasTable("annex_files");
  for (const ColmapDatabase::Image& image : colmap_.images()) {
    const int64_t head =
        hasHeads ? connection_.number("SELECT head FROM annex_files WHERE image_id = ?", image.id)
                 : 0;
    connection_.query(
        "SELECT keypoints, fingerprint, neighbours, EXISTS (SELECT 1 FROM keypoints JOIN "
        "descriptors USING (image_id) WHERE image_id = ?1) "
        "FROM annex_images WHERE image_id = ?1",
        [&](const Row& row) {
          all.push_back({image,
                         row.integer(0),
                         {row.wideInteger(1), head},
                         row.integer(2),
                         row.integer(3) != 0});
        },
        image.id);
  }
  return all;
}

std::map<int, StoredCamera> Database::cameras() {
  std::map<int, StoredCamera> all;
  for (const auto& [id, camera] : colmap_.cameras()) all[id].camera = camera;
  connection_.query("SELECT camera_id, key FROM annex_cameras JOIN cameras USING (camera_id)",
                    [&](const Row& row) { all[row.integer(0)].key = row.bytes(1); });
  return all;
}

// A pair whose matches COLMAP has cleared counts as not tried.
std::vector<StoredPair> Database::pairs() {
  std::vector<StoredPair> all;
  for (const ColmapDatabase::Pair& pair : colmap_.pairs()) {
    const auto add = [&](const Row& row) {
      StoredPair& added = all.emplace_back(summaryOf(pair.ids, pair.inliers, pair.geometry));
      added.stillness = {row.integer(0), row.integer(1) != 0};
      added.candidates = row.integer(2) / static_cast<int>(sizeof(cv::Vec2i));
    };
    connection_.query(
        "SELECT s.matches, s.is_backdrop, length(c.data) FROM matches LEFT JOIN annex_still AS s "
        "USING (pair_id) "
        "LEFT JOIN annex_candidates AS c USING (pair_id) WHERE pair_id = ?",
        add, detail::pairIdOf(pair.ids));
  }
  return all;
}

Features Database::features(const Image& image) {
  Features stored{colmap_.keypoints(image.id), colmap_.descriptors(image.id)};
  require(stored.keypoints.cols == kKeypointColumns &&
              stored.descriptors.cols == kDescriptorColumns &&
              stored.keypoints.rows == stored.descriptors.rows,
          connection_.path(), ": the features of ", image.name, " have been removed or changed");
  return stored;
}

PairResult Database::pair(const StoredPair& stored) {
  PairResult result{colmap_.matches(stored.ids),
                    colmap_.inliers(stored.ids),
                    {},
                    colmap_.geometry(stored.ids),
                    stored.stillness};
  connection_.query(
      "SELECT data FROM annex_candidates WHERE pair_id = ?",
      [&](const Row& row) {
        result.candidates.resize(row.bytes(0).size() / sizeof(cv::Vec2i));
        row.bytes(0).copy(reinterpret_cast<char*>(result.candidates.data()),
                          blobOf(result.candidates).bytes);
      },
      detail::pairIdOf(stored.ids));
  constexpr unsigned kMostKeypoints = 1 << 17;
  for (const std::vector<cv::Vec2i>* list :
       {&result.matches, &result.inliers, &result.candidates}) {
    for (const cv::Vec2i& match : *list)
      require(static_cast<unsigned>(match[0] | match[1]) < kMostKeypoints, connection_.path(),
              ": the matches of the images ", stored.ids, " are damaged", kRemedy);
  }
  const UsedKeypoints guided(result.candidates);
  while (!result.inliers.empty() && guided.touch(result.inliers.back())) result.inliers.pop_back();
  return result;
}

int Database::lastImageId() {
  return static_cast<int>(connection_.number("SELECT max(image_id) FROM annex_images"));
}

bool Database::isUnfinished() { return setting("pairs") < 0; }

bool Database::hasLostPairs() {
  const int64_t count =
      connection_.number("SELECT count(*) FROM two_view_geometries JOIN matches USING (pair_id)");
  return count < setting("pairs") || count == 0;
}

void Database::addCamera(int id, const StoredCamera& camera) {
  colmap_.addCamera(id, camera.camera);
  connection_.run("REPLACE INTO annex_cameras VALUES (?, ?)", id, blobOf(camera.key));
}

void Database::addImage(const StoredImage& image, const Features& features) {
  colmap_.addImage(image, features.keypoints, features.descriptors);
  connection_.run("INSERT INTO annex_images VALUES (?, ?, 0, ?)", image.id, image.keypoints,
                  image.neighbours);
  setFingerprint(image.id, image.fingerprint);
}

void Database::setFingerprint(int id, const Fingerprint& fingerprint) {
  connection_.run("UPDATE annex_images SET fingerprint = ? WHERE image_id = ?", fingerprint.tail,
                  id);
  connection_.run("REPLACE INTO annex_files VALUES (?, ?)", id, fingerprint.head);
}

// Their rows in annex_images stay, so that their ids are never used again.
void Database::removeImages(const std::vector<int>& ids) {
  for (const int id : ids) colmap_.removeImage(id);
  colmap_.removeOrphans();
  connection_.runScript(
      "DELETE FROM annex_still WHERE pair_id NOT IN (SELECT pair_id FROM matches);"
      "DELETE FROM annex_candidates WHERE pair_id NOT IN (SELECT pair_id FROM matches)");
}

void Database::setCameras(const std::map<int, int>& cameraIds) {
  for (const auto& [image, camera] : cameraIds) colmap_.setCameraOf(image, camera);
  if (!cameraIds.empty()) colmap_.removeOrphans();
}

void Database::setPair(const cv::Vec2i& ids, const PairResult& result) {
  if (!std::exchange(isMarkedUnfinished_, true)) set("pairs", -1);
  colmap_.setPair(ids, result.matches, result.inliers, result.geometry);
  const int64_t id = detail::pairIdOf(ids);
  if (!result.candidates.empty())
    connection_.run("REPLACE INTO annex_candidates VALUES (?, ?)", id, blobOf(result.candidates));
  if (result.stillness.count > 0)
    connection_.run("REPLACE INTO annex_still VALUES (?, ?, ?)", id, result.stillness.count,
                    result.stillness.isBackdrop ? 1 : 0);
}

void Database::forgetNeighbours() {
  connection_.run("UPDATE annex_images SET neighbours = 0 WHERE neighbours > 0");
}

void Database::finish(int neighbours) {
  connection_.run("UPDATE annex_images SET neighbours = ?1 WHERE neighbours < ?1", neighbours);
  connection_.run("DELETE FROM annex_candidates");
  set("pairs", connection_.number("SELECT count(*) FROM two_view_geometries"));
  isMarkedUnfinished_ = false;
}

}  // namespace annex::collection
