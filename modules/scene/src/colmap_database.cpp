#include <annex/detail/error.hpp>
#include <annex/detail/sqlite.hpp>
#include <annex/scene.hpp>

#include <annex/detail/pair_id.hpp>

namespace annex {
namespace {

using detail::Connection;
using detail::Row;

// Zeros unless the bytes are exactly one T.
template <typename T>
T matrixIn(std::string_view bytes) {
  T matrix;
  if (bytes.size() == sizeof matrix.val)
    bytes.copy(reinterpret_cast<char*>(matrix.val), bytes.size());
  return matrix;
}

// The columns from `first` on are config, F, E and H.
PairGeometry geometryIn(const Row& row, int first) {
  const auto matrix = [&](int i) { return matrixIn<cv::Matx33d>(row.bytes(first + i)); };
  return {static_cast<PairGeometry::Kind>(row.integer(first)), matrix(1), matrix(2), matrix(3)};
}

// `sql` selects rows, cols and data by one key.
cv::Mat readArray(Connection& connection, const char* sql, int64_t key, int type) {
  cv::Mat array;
  const auto copy = [&](const Row& row) {
    const std::string_view data = row.bytes(2);
    detail::require(row.integer(0) >= 0 && row.integer(1) >= 0 &&
                        data.size() == static_cast<size_t>(row.integer(0)) * row.integer(1) *
                                           CV_ELEM_SIZE(type),
                    connection.path(), ": the array with the id ", key, " is damaged");
    array.create(row.integer(0), row.integer(1), type);
    data.copy(reinterpret_cast<char*>(array.data), data.size());
  };
  connection.query(sql, copy, key);
  return array;
}

std::vector<cv::Vec2i> readMatches(Connection& connection, const char* sql, const cv::Vec2i& ids) {
  const cv::Mat rows = readArray(connection, sql, detail::pairIdOf(ids), CV_32S);
  if (rows.empty()) return {};
  detail::require(rows.cols == 2, connection.path(), ": the matches of the images ", ids,
                  " are damaged");
  std::vector<cv::Vec2i> matches(rows.ptr<cv::Vec2i>(), rows.ptr<cv::Vec2i>() + rows.rows);
  if (ids[0] > ids[1]) {
    for (cv::Vec2i& match : matches) std::swap(match[0], match[1]);
  }
  return matches;
}

// COLMAP 3.8 keeps them with the images, later versions in a table, and version 4 under other
// names.
std::map<int, cv::Vec3d> readGps(Connection& connection) {
  std::map<int, cv::Vec3d> places;
  if (connection.hasColumn("images", "prior_tx")) {
    connection.query(
        "SELECT image_id, prior_tx, prior_ty, prior_tz FROM images WHERE prior_tx + prior_ty + "
        "prior_tz NOT NULL",
        [&](const Row& row) { places[row.integer(0)] = {row.real(1), row.real(2), row.real(3)}; });
  }
  if (!connection.hasTable("pose_priors")) return places;
  // Coordinate system 0 is WGS 84.
  connection.query(connection.hasColumn("pose_priors", "image_id")
                       ? "SELECT image_id, position FROM pose_priors WHERE coordinate_system = 0"
                       : "SELECT corr_data_id, position FROM pose_priors WHERE coordinate_system = "
                         "0 AND corr_sensor_type = 0",
                   [&](const Row& row) {
                     const auto place = matrixIn<cv::Vec3d>(row.bytes(1));
                     if (std::isfinite(place.dot(place))) places[row.integer(0)] = place;
                   });
  return places;
}

}  // namespace

ColmapDatabase::ColmapDatabase(const std::string& path)
    : connection_(std::make_unique<Connection>(path, Connection::Access::Read)) {
  detail::require(connection_->hasTable("images"), path, ": is not a COLMAP database");
}

ColmapDatabase::ColmapDatabase(std::unique_ptr<Connection> connection)
    : connection_(std::move(connection)) {}

ColmapDatabase::~ColmapDatabase() = default;

std::map<int, Camera> ColmapDatabase::cameras() const {
  std::map<int, Camera> all;
  connection_->query(
      "SELECT camera_id, model, width, height, params, prior_focal_length FROM cameras",
      [&](const Row& row) {
        std::vector<double> parameters(row.bytes(4).size() / sizeof(double));
        row.bytes(4).copy(reinterpret_cast<char*>(parameters.data()),
                          detail::blobOf(parameters).bytes);
        all[row.integer(0)] = {static_cast<CameraModel>(row.integer(1)),
                               {row.integer(2), row.integer(3)},
                               parameters,
                               row.integer(5) != 0};
      });
  return all;
}

std::vector<ColmapDatabase::Image> ColmapDatabase::images() const {
  const std::map<int, cv::Vec3d> places = readGps(*connection_);
  std::vector<Image> all;
  connection_->query(
      "SELECT image_id, name, camera_id FROM images ORDER BY image_id", [&](const Row& row) {
        Image& image =
            all.emplace_back(Image{row.integer(0), std::string(row.bytes(1)), row.integer(2), {}});
        if (const auto place = places.find(image.id); place != places.end())
          image.gps = place->second;
      });
  return all;
}

cv::Mat ColmapDatabase::keypoints(int imageId) const {
  return readArray(*connection_, "SELECT rows, cols, data FROM keypoints WHERE image_id = ?",
                   imageId, CV_32F);
}

cv::Mat ColmapDatabase::descriptors(int imageId) const {
  return readArray(*connection_, "SELECT rows, cols, data FROM descriptors WHERE image_id = ?",
                   imageId, CV_8U);
}

std::vector<ColmapDatabase::Pair> ColmapDatabase::pairs() const {
  std::vector<Pair> all;
  connection_->query(
      "SELECT pair_id, rows, config, F, E, H FROM two_view_geometries ORDER BY pair_id",
      [&](const Row& row) {
        all.push_back({detail::imageIdsOf(row.wideInteger(0)), row.integer(1), geometryIn(row, 2)});
      });
  return all;
}

PairGeometry ColmapDatabase::geometry(const cv::Vec2i& ids) const {
  PairGeometry found;
  connection_->query(
      "SELECT config, F, E, H FROM two_view_geometries WHERE pair_id = ?",
      [&](const Row& row) { found = geometryIn(row, 0); }, detail::pairIdOf(ids));
  return found;
}

std::vector<cv::Vec2i> ColmapDatabase::matches(const cv::Vec2i& ids) const {
  return readMatches(*connection_, "SELECT rows, cols, data FROM matches WHERE pair_id = ?", ids);
}

std::vector<cv::Vec2i> ColmapDatabase::inliers(const cv::Vec2i& ids) const {
  return readMatches(*connection_,
                     "SELECT rows, cols, data FROM two_view_geometries WHERE pair_id = ?", ids);
}

}  // namespace annex
