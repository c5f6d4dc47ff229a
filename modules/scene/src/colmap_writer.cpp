#include <annex/detail/colmap_writer.hpp>

#include <annex/detail/error.hpp>

#include <annex/detail/pair_id.hpp>

namespace annex::detail {
namespace {

// The layout of COLMAP 3.8, which all later versions read and migrate in place. They add and keep
// columns, so the statements below name theirs. Version 3.8 ignores the tables from pose_priors on,
// where later ones look for GPS and for each image's frame. Sensor type 0 is a camera.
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
CREATE TABLE IF NOT EXISTS pose_priors (
  image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images ON DELETE CASCADE, position BLOB,
  coordinate_system INTEGER NOT NULL, position_covariance BLOB);
CREATE TABLE IF NOT EXISTS rigs (
  rig_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, ref_sensor_id INTEGER NOT NULL,
  ref_sensor_type INTEGER NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS rig_ref_sensor_assignment ON rigs(ref_sensor_id, ref_sensor_type);
CREATE TABLE IF NOT EXISTS rig_sensors (
  rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE, sensor_id INTEGER NOT NULL,
  sensor_type INTEGER NOT NULL, sensor_from_rig BLOB);
CREATE TABLE IF NOT EXISTS frames (
  frame_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  rig_id INTEGER NOT NULL REFERENCES rigs ON DELETE CASCADE);
CREATE TABLE IF NOT EXISTS frame_data (
  frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE, data_id INTEGER NOT NULL,
  sensor_id INTEGER NOT NULL, sensor_type INTEGER NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS frame_sensor_assignment ON frame_data(data_id, sensor_type);
)";

Blob bytesOf(const cv::Mat& mat) { return {mat.data, mat.total() * mat.elemSize()}; }

Blob bytesOf(const cv::Matx33d& matrix) {
  return matrix == cv::Matx33d::zeros() ? Blob{} : Blob{matrix.val, sizeof matrix.val};
}

}  // namespace

ColmapWriter::ColmapWriter(const std::string& path)
    : ColmapDatabase(std::make_unique<Connection>(path, Connection::Access::Write)) {
  // Descriptors fill many pages, and larger ones take fewer system calls. An existing file keeps
  // its size of page.
  connection_->runScript("PRAGMA page_size = 32768");
  require(connection_->hasTable("images") ||
              connection_->number("SELECT count(*) FROM sqlite_master") == 0,
          path, ": is not a COLMAP database");
  descriptorsHaveType_ = connection_->hasColumn("descriptors", "type");
}

void ColmapWriter::createTables() {
  connection_->runScript(kSchema);
  std::vector<cv::Vec2i> frameless;
  connection_->query(
      "SELECT image_id, camera_id FROM images WHERE image_id NOT IN (SELECT data_id FROM "
      "frame_data WHERE sensor_type = 0) ORDER BY image_id",
      [&](const Row& row) { frameless.emplace_back(row.integer(0), row.integer(1)); });
  for (const cv::Vec2i& image : frameless) addFrame(image[0], image[1]);
}

void ColmapWriter::dropTables() {
  std::vector<std::string> tables;
  connection_->query(
      "SELECT printf('DROP TABLE \"%w\"', name) FROM sqlite_master WHERE type = 'table' AND name "
      "NOT LIKE 'sqlite%'",
      [&](const Row& row) { tables.emplace_back(row.bytes(0)); });
  for (const std::string& drop : tables) connection_->runScript(drop.c_str());
  connection_->runScript("PRAGMA user_version = 0");
  descriptorsHaveType_ = false;
}

void ColmapWriter::addFrame(int imageId, int cameraId) {
  int64_t rig = connection_->number(
      "SELECT rig_id FROM rigs WHERE ref_sensor_id = ?1 AND ref_sensor_type = 0 UNION "
      "SELECT rig_id FROM rig_sensors WHERE sensor_id = ?1 AND sensor_type = 0",
      cameraId);
  if (rig == 0) {
    connection_->run("INSERT INTO rigs (ref_sensor_id, ref_sensor_type) VALUES (?, 0)", cameraId);
    rig = connection_->number("SELECT last_insert_rowid()");
  }
  connection_->run("INSERT INTO frames (rig_id) VALUES (?)", rig);
  connection_->run(
      "INSERT INTO frame_data (frame_id, data_id, sensor_id, sensor_type) VALUES "
      "(last_insert_rowid(), ?, ?, 0)",
      imageId, cameraId);
}

void ColmapWriter::addGps(const Image& image, const cv::Vec3d& place) {
  if (connection_->hasColumn("images", "prior_tx")) {
    connection_->run(
        "UPDATE images SET prior_tx = ?, prior_ty = ?, prior_tz = ? WHERE image_id = ?", place[0],
        place[1], place[2], image.id);
  }
  // Coordinate system 0 is WGS 84, and NaN stands for what is unknown.
  const Blob position{place.val, sizeof place.val};
  const std::vector<double> covariance(9, NAN);
  if (connection_->hasColumn("pose_priors", "image_id")) {
    connection_->run(
        "REPLACE INTO pose_priors (image_id, position, coordinate_system) VALUES (?, ?, 0)",
        image.id, position);
    if (connection_->hasColumn("pose_priors", "position_covariance"))
      connection_->run("UPDATE pose_priors SET position_covariance = ? WHERE image_id = ?",
                       blobOf(covariance), image.id);
    return;
  }
  const std::vector<double> gravity(3, NAN);
  connection_->run(
      "INSERT INTO pose_priors (corr_data_id, corr_sensor_id, corr_sensor_type, position, "
      "position_covariance, gravity, coordinate_system) VALUES (?, ?, 0, ?, ?, ?, 0)",
      image.id, image.cameraId, position, blobOf(covariance), blobOf(gravity));
}

void ColmapWriter::renameImage(int id, const std::string& name) {
  connection_->run("UPDATE images SET name = ? WHERE image_id = ?", name, id);
}

void ColmapWriter::setCameraOf(int imageId, int cameraId) {
  connection_->run("UPDATE images SET camera_id = ? WHERE image_id = ?", cameraId, imageId);
  connection_->run("DELETE FROM frame_data WHERE data_id = ? AND sensor_type = 0", imageId);
  addFrame(imageId, cameraId);
  if (!connection_->hasColumn("pose_priors", "image_id"))
    connection_->run(
        "UPDATE pose_priors SET corr_sensor_id = ? WHERE corr_data_id = ? AND corr_sensor_type = 0",
        cameraId, imageId);
}

void ColmapWriter::removeImage(int id) {
  connection_->run("DELETE FROM images WHERE image_id = ?", id);
}

void ColmapWriter::removeOrphans() {
  const std::string isGone = " NOT IN (SELECT image_id FROM images)";
  const std::string limit = std::to_string(kImageIdLimit);
  const std::string pairIsGone =
      " WHERE pair_id / " + limit + isGone + " OR pair_id % " + limit + isGone;
  const std::string cameraIsUnused = " NOT IN (SELECT camera_id FROM images)";
  for (const std::string& rows :
       {"keypoints WHERE image_id" + isGone, "descriptors WHERE image_id" + isGone,
        "matches" + pairIsGone, "two_view_geometries" + pairIsGone,
        (connection_->hasColumn("pose_priors", "image_id")
             ? "pose_priors WHERE image_id"
             : "pose_priors WHERE corr_sensor_type = 0 AND corr_data_id") +
            isGone,
        "frame_data WHERE sensor_type = 0 AND data_id" + isGone,
        std::string("frames WHERE frame_id NOT IN (SELECT frame_id FROM frame_data)"),
        "rigs WHERE rig_id NOT IN (SELECT rig_id FROM rig_sensors) AND ref_sensor_id" +
            cameraIsUnused,
        "cameras WHERE camera_id NOT IN (SELECT ref_sensor_id FROM rigs UNION SELECT sensor_id "
        "FROM rig_sensors) AND camera_id" +
            cameraIsUnused})
    connection_->runScript(("DELETE FROM " + rows).c_str());
}

void ColmapWriter::addCamera(int id, const Camera& camera) {
  connection_->run(
      "INSERT INTO cameras (camera_id, model, width, height, params, prior_focal_length) VALUES "
      "(?, ?, ?, ?, ?, ?)",
      id, static_cast<int>(camera.model), camera.size.width, camera.size.height,
      blobOf(camera.parameters), camera.hasKnownFocalLength ? 1 : 0);
}

void ColmapWriter::addImage(const Image& image, const cv::Mat& keypoints,
                            const cv::Mat& descriptors) {
  constexpr int kShapedKeypoint = 6;
  constexpr int kSiftBytes = 128;
  connection_->run("INSERT INTO images (image_id, name, camera_id) VALUES (?, ?, ?)", image.id,
                   image.name, image.cameraId);
  connection_->run("INSERT INTO keypoints (image_id, rows, cols, data) VALUES (?, ?, ?, ?)",
                   image.id, keypoints.rows, kShapedKeypoint, bytesOf(keypoints));
  addFrame(image.id, image.cameraId);
  if (image.gps) addGps(image, *image.gps);
  // Type 0 is SIFT.
  connection_->run(
      descriptorsHaveType_
          ? "INSERT INTO descriptors (image_id, rows, cols, data, type) VALUES (?, ?, ?, ?, 0)"
          : "INSERT INTO descriptors (image_id, rows, cols, data) VALUES (?, ?, ?, ?)",
      image.id, keypoints.rows, kSiftBytes, bytesOf(descriptors));
}

void ColmapWriter::setPair(const cv::Vec2i& ids, const std::vector<cv::Vec2i>& matches,
                           const std::vector<cv::Vec2i>& inliers, const PairGeometry& geometry) {
  connection_->run("REPLACE INTO matches (pair_id, rows, cols, data) VALUES (?, ?, 2, ?)",
                   pairIdOf(ids), static_cast<int64_t>(matches.size()), blobOf(matches));
  connection_->run(
      "REPLACE INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H) VALUES (?, ?, "
      "2, ?, ?, ?, ?, ?)",
      pairIdOf(ids), static_cast<int64_t>(inliers.size()), blobOf(inliers),
      static_cast<int>(geometry.kind), bytesOf(geometry.fundamental), bytesOf(geometry.essential),
      bytesOf(geometry.homography));
}

}  // namespace annex::detail
