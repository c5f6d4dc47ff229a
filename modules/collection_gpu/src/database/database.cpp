#include "database/database.hpp"

#include <annex/detail/error.hpp>

namespace annex::collection {
namespace {

using detail::require;

constexpr int kFormatVersion = 1;
constexpr int64_t kIdLimit = 2147483647;

// The layout of COLMAP 3.8, which all later versions read and migrate in place. They add and keep
// columns, so the statements below name theirs.
constexpr const char* kSchema = R"(
CREATE TABLE IF NOT EXISTS cameras (
  camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,
  width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB,
  prior_focal_length INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS images (
  image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL CHECK(image_id >= 0 AND image_id < 2147483647),
  name TEXT NOT NULL UNIQUE, camera_id INTEGER NOT NULL REFERENCES cameras,
  prior_qw REAL, prior_qx REAL, prior_qy REAL, prior_qz REAL,
  prior_tx REAL, prior_ty REAL, prior_tz REAL);
CREATE TABLE IF NOT EXISTS keypoints (
  image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
  rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE IF NOT EXISTS descriptors (
  image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE,
  rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE IF NOT EXISTS matches (
  pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);
CREATE TABLE IF NOT EXISTS two_view_geometries (
  pair_id INTEGER PRIMARY KEY NOT NULL, rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB,
  config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);

CREATE TABLE IF NOT EXISTS annex_settings (name TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS annex_cameras (camera_id INTEGER PRIMARY KEY NOT NULL, key BLOB);
CREATE TABLE IF NOT EXISTS annex_images (
  image_id INTEGER PRIMARY KEY NOT NULL, keypoints INTEGER NOT NULL, fingerprint INTEGER NOT NULL,
  neighbours INTEGER NOT NULL);
DELETE FROM annex_settings;
DELETE FROM annex_cameras;
DELETE FROM annex_images;
)";

template <typename List>
Blob blobOf(const List& list) {
  return {list.data(), list.size() * sizeof list[0]};
}

Blob blobOf(const cv::Mat& mat) { return {mat.data, mat.total() * mat.elemSize()}; }

Blob blobOf(const cv::Matx33d& matrix) {
  return matrix == cv::Matx33d::zeros() ? Blob{} : Blob{matrix.val, sizeof matrix.val};
}

int inliersOf(int rows, int configuration) {
  const bool counts =
      rows >= kLeastMatches && configuration != static_cast<int>(Configuration::Watermark);
  return counts ? rows : 0;
}

}  // namespace

StoredPair summaryOf(const cv::Vec2i& ids, const PairResult& result) {
  return {ids, inliersOf(static_cast<int>(result.inliers.size()),
                         static_cast<int>(result.geometry.configuration))};
}

Database::Database(const std::string& path, const Settings& settings) : connection_(path) {
  // Descriptors fill many pages, and larger ones take fewer system calls. An existing file keeps
  // its.
  connection_.runScript("PRAGMA page_size = 32768");
  require(hasTable("images") || connection_.number("SELECT count(*) FROM sqlite_master") == 0, path,
          ": is not a COLMAP database");
  if (hasRows("images") || hasRows("two_view_geometries") || hasRows("matches")) {
    requireOurs(settings);
  } else {
    transaction([&] {
      connection_.runScript(kSchema);
      const char* insert = "INSERT INTO annex_settings VALUES (?, ?)";
      connection_.run(insert, std::string("formatVersion"), kFormatVersion);
      for (const auto& setting : settings) connection_.run(insert, setting.first, setting.second);
    });
  }
  descriptorsHaveType_ =
      connection_.number("SELECT 1 FROM pragma_table_info('descriptors') WHERE name = 'type'") != 0;
}

bool Database::hasTable(const std::string& name) {
  return connection_.number("SELECT 1 FROM sqlite_master WHERE name = ?", name) != 0;
}

bool Database::hasRows(const std::string& table) {
  return hasTable(table) &&
         connection_.number(("SELECT 1 FROM " + table + " LIMIT 1").c_str()) != 0;
}

void Database::requireOurs(const Settings& settings) {
  const std::string& path = connection_.path();
  require(hasTable("annex_settings"), path,
          ": holds another program's features, which ours must not be mixed with; name a new file");
  Settings stored;
  connection_.query("SELECT name, value FROM annex_settings",
                    [&](const Row& row) { stored.emplace(row.bytes(0), row.bytes(1)); });
  require(stored["formatVersion"] == std::to_string(kFormatVersion), path, ": has format version ",
          stored["formatVersion"], " but this release knows only ", kFormatVersion);
  for (const auto& [name, value] : settings) {
    require(stored[name] == value, path, ": was made with ", name, " ", stored[name], ", not ",
            value, "; use the same settings, or name a new file");
  }
  connection_.query(
      "SELECT name FROM images LEFT JOIN annex_images AS ours USING (image_id) "
      "LEFT JOIN keypoints AS k USING (image_id) LEFT JOIN descriptors AS d USING (image_id) "
      "WHERE (ours.keypoints = k.rows AND k.rows = d.rows) IS NOT 1",
      [&](const Row& row) {
        detail::reject(path, ": another program has added or changed the features of ",
                       row.bytes(0), "; name a new file");
      });
}

void Database::requireRoomForImages() {
  // COLMAP would then want a rig for each new camera and a frame for each new image.
  require(
      !hasRows("rigs") && !hasRows("frames"), connection_.path(),
      ": COLMAP has added rigs or frames to it, so no photograph can be added; name a new file");
}

std::vector<StoredImage> Database::images() {
  std::vector<StoredImage> all;
  connection_.query(
      "SELECT image_id, name, camera_id, keypoints, fingerprint, neighbours "
      "FROM images JOIN annex_images USING (image_id) ORDER BY image_id",
      [&](const Row& row) {
        all.push_back({row.integer(0), std::string(row.bytes(1)), row.integer(2), row.integer(3),
                       row.wideInteger(4), row.integer(5)});
      });
  return all;
}

std::map<int, StoredCamera> Database::cameras() {
  std::map<int, StoredCamera> all;
  connection_.query(
      "SELECT camera_id, model, width, height, params, prior_focal_length, key "
      "FROM cameras LEFT JOIN annex_cameras USING (camera_id)",
      [&](const Row& row) {
        std::vector<double> parameters(row.bytes(4).size() / sizeof(double));
        row.bytes(4).copy(reinterpret_cast<char*>(parameters.data()), blobOf(parameters).bytes);
        all[row.integer(0)] = {
            {row.integer(1), {row.integer(2), row.integer(3)}, parameters, row.integer(5) != 0},
            std::string(row.bytes(6))};
      });
  return all;
}

std::vector<StoredPair> Database::pairs() {
  std::vector<StoredPair> all;
  connection_.query("SELECT pair_id, rows, config FROM two_view_geometries", [&](const Row& row) {
    const int64_t id = row.wideInteger(0);
    all.push_back({{static_cast<int>(id / kIdLimit), static_cast<int>(id % kIdLimit)},
                   inliersOf(row.integer(1), row.integer(2))});
  });
  return all;
}

Features Database::features(const Image& image) {
  Features stored;
  const auto read = [&](const char* sql, cv::Mat& mat, int columns, int type) {
    const auto copy = [&](const Row& row) {
      const std::string_view data = row.bytes(1);
      if (data.size() != static_cast<size_t>(row.integer(0)) * columns * CV_ELEM_SIZE(type)) return;
      mat.create(row.integer(0), columns, type);
      data.copy(reinterpret_cast<char*>(mat.data), data.size());
    };
    connection_.query(sql, copy, image.id);
  };
  read("SELECT rows, data FROM keypoints WHERE image_id = ?", stored.keypoints, kKeypointColumns,
       CV_32F);
  read("SELECT rows, data FROM descriptors WHERE image_id = ?", stored.descriptors,
       kDescriptorColumns, CV_8U);
  require(stored.keypoints.cols > 0 && stored.descriptors.cols > 0 &&
              stored.keypoints.rows == stored.descriptors.rows,
          connection_.path(), ": the features of ", image.name, " have been removed or changed");
  return stored;
}

void Database::addCamera(int id, const StoredCamera& camera) {
  const Camera& c = camera.camera;
  connection_.run(
      "INSERT INTO cameras (camera_id, model, width, height, params, prior_focal_length) "
      "VALUES (?, ?, ?, ?, ?, ?)",
      id, c.model, c.size.width, c.size.height, blobOf(c.parameters),
      c.hasKnownFocalLength ? 1 : 0);
  connection_.run("REPLACE INTO annex_cameras VALUES (?, ?)", id, blobOf(camera.key));
}

void Database::addImage(const StoredImage& image, const Features& features) {
  connection_.run("INSERT INTO images (image_id, name, camera_id) VALUES (?, ?, ?)", image.id,
                  image.name, image.cameraId);
  connection_.run("INSERT INTO keypoints (image_id, rows, cols, data) VALUES (?, ?, ?, ?)",
                  image.id, image.keypoints, kKeypointColumns, blobOf(features.keypoints));
  // Type 0 is SIFT.
  connection_.run(
      descriptorsHaveType_
          ? "INSERT INTO descriptors (image_id, rows, cols, data, type) VALUES (?, ?, ?, ?, 0)"
          : "INSERT INTO descriptors (image_id, rows, cols, data) VALUES (?, ?, ?, ?)",
      image.id, image.keypoints, kDescriptorColumns, blobOf(features.descriptors));
  connection_.run("INSERT INTO annex_images VALUES (?, ?, ?, ?)", image.id, image.keypoints,
                  image.fingerprint, image.neighbours);
}

int Database::lastImageId() {
  return static_cast<int>(connection_.number("SELECT max(image_id) FROM annex_images"));
}

void Database::addPair(cv::Vec2i ids, const PairResult& result) {
  const int64_t id = kIdLimit * ids[0] + ids[1];
  const PairGeometry& geometry = result.geometry;
  connection_.run("REPLACE INTO matches (pair_id, rows, cols, data) VALUES (?, ?, 2, ?)", id,
                  static_cast<int64_t>(result.matches.size()), blobOf(result.matches));
  connection_.run(
      "INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H) "
      "VALUES (?, ?, 2, ?, ?, ?, ?, ?)",
      id, static_cast<int64_t>(result.inliers.size()), blobOf(result.inliers),
      static_cast<int>(geometry.configuration), blobOf(geometry.fundamental),
      blobOf(geometry.essential), blobOf(geometry.homography));
}

void Database::setNeighbours(int neighbours) {
  connection_.run("UPDATE annex_images SET neighbours = ?1 WHERE neighbours < ?1", neighbours);
}

}  // namespace annex::collection
