#include "collection_gpu/album.hpp"

#include <sqlite3.h>

#include <opencv2/calib3d.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "support/scene.hpp"

namespace annex::test {
namespace {

// From a wall's paint to a view's pixels. The walls meet at x = 0 and come towards the camera.
cv::Matx33d projection(const Walk& walk, int wall, int step) {
  const double unit = 3.0 / walk.size.width;
  const cv::Matx33d toScene(wall == 0 ? -unit : unit, 0, 0, 0, unit, -1.5, -0.5 * unit, 0, 4);
  const cv::Matx33d moved =
      toScene - cv::Matx33d(0, 0, 0.15 * step - 0.4, 0, 0, 0.04 * step, 0, 0, 0);
  cv::Matx33d rotation;
  cv::Rodrigues(cv::Vec3d(0, 0.03 * step - 0.1, 0.02 * step), rotation);
  return walk.matrix() * rotation * moved;
}

}  // namespace

cv::Matx33d Walk::matrix() const {
  return {1.0 * size.width, 0, size.width / 2.0, 0, 1.0 * size.width, size.height / 2.0, 0, 0, 1};
}

cv::Mat Walk::view(int step) const {
  const cv::Matx33d toWholeCentres(1, 0, -0.5, 0, 1, -0.5, 0, 0, 1);
  cv::Mat image(size, CV_8U, cv::Scalar(128));
  for (const int wall : {0, 1}) {
    cv::warpPerspective(makeScene({size.width, size.width}, 2 * paint + wall), image,
                        toWholeCentres * projection(*this, wall, step), size, cv::INTER_LINEAR,
                        cv::BORDER_TRANSPARENT);
  }
  return image;
}

double Walk::error(int from, int to, cv::Point2f p, cv::Point2f q) const {
  const auto paintAt = [&](int wall) {
    return projection(*this, wall, from).inv() * cv::Vec3d(p.x, p.y, 1);
  };
  const int wall = paintAt(0)[0] / paintAt(0)[2] > 0 ? 0 : 1;
  const cv::Vec3d seen = projection(*this, wall, to) * paintAt(wall);
  return std::hypot(seen[0] / seen[2] - q.x, seen[1] / seen[2] - q.y);
}

std::string encoded(const std::string& extension, const cv::Mat& image,
                    const std::vector<int>& options) {
  std::vector<uchar> bytes;
  cv::imencode(extension, image, bytes, options);
  return {bytes.begin(), bytes.end()};
}

Album::Album(int views, const Walk& walk) {
  std::filesystem::create_directory(folder());
  for (int i = 0; i < views; ++i) put(std::to_string(i) + ".png", encoded(".png", walk.view(i)));
}

void Album::put(const std::string& name, const std::string& content) const {
  const auto file = (std::filesystem::path(folder()) / name).lexically_normal();
  std::filesystem::create_directories(file.parent_path());
  putContent(file, content);
}

CollectionSummary Album::run(const CollectionOptions& options,
                             const ProgressCallback& progress) const {
  return CollectionMatcher(options).run(folder(), database(), progress);
}

Table Album::query(const std::string& sql) const {
  sqlite3* connection = nullptr;
  sqlite3_open(database().c_str(), &connection);
  sqlite3_stmt* statement = nullptr;
  EXPECT_EQ(sqlite3_prepare_v2(connection, sql.c_str(), -1, &statement, nullptr), SQLITE_OK)
      << sqlite3_errmsg(connection);
  Table rows;
  while (sqlite3_step(statement) == SQLITE_ROW) {
    rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, i));
      rows.back().emplace_back(bytes, bytes + sqlite3_column_bytes(statement, i));
    }
  }
  sqlite3_finalize(statement);
  sqlite3_close(connection);
  return rows;
}

std::map<std::string, Table> Album::content() const {
  std::map<std::string, Table> tables;
  for (const auto& row : query("SELECT name FROM sqlite_master WHERE type = 'table'"))
    tables[row[0]] = query("SELECT * FROM " + row[0] + " ORDER BY 1");
  return tables;
}

std::vector<cv::Vec6f> Album::keypoints(const std::string& name) const {
  return valuesOf<cv::Vec6f>(
      value("SELECT data FROM keypoints JOIN images USING (image_id) WHERE name = '" + name + "'"));
}

Geometry Album::geometry(int firstId, int secondId) const {
  const auto row = query("SELECT config, data, F, E, H FROM two_view_geometries WHERE pair_id = " +
                         std::to_string(2147483647LL * firstId + secondId))
                       .at(0);
  return {std::stoi(row[0]), valuesOf<cv::Vec2i>(row[1]), valuesOf<double>(row[2]),
          valuesOf<double>(row[3]), valuesOf<double>(row[4])};
}

testing::AssertionResult warns(const CollectionSummary& summary, const std::string& words) {
  for (const std::string& warning : summary.warnings) {
    if (warning.find(words) != std::string::npos) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << testing::PrintToString(summary.warnings);
}

}  // namespace annex::test
