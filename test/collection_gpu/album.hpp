// Photographs of a known scene in a temporary folder, and a plain reader of the database.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <annex/collection_gpu.hpp>

#include "support/backend_test.hpp"

namespace annex::test {

// A camera that walks past the corner of two painted walls. Pixel centres are at halves.
struct Walk {
  cv::Matx33d matrix() const;
  cv::Mat view(int step) const;
  // In pixels, from a point of one view to where another view has the same point of the scene.
  double error(int from, int to, cv::Point2f p, cv::Point2f q) const;

  cv::Size size{240, 180};
  uint64_t paint = 1;
};

std::string encoded(const std::string& extension, const cv::Mat& image,
                    const std::vector<int>& options = {});

// Rows of values as text or bytes.
using Table = std::vector<std::vector<std::string>>;

struct Geometry {
  int config = 0;
  std::vector<cv::Vec2i> inliers;
  std::vector<double> F, E, H;
};

class Album {
 public:
  // Starts with that many views of a Walk, as 0.png and so on.
  explicit Album(int views = 0, const Walk& walk = {});

  std::string path(const std::string& name) const { return root_ / name; }
  std::string folder() const { return path("photos"); }
  void put(const std::string& name, const std::string& content) const;

  CollectionSummary run(const CollectionOptions& options = {},
                        const ProgressCallback& progress = {}) const;

  Table query(const std::string& sql) const;
  std::string value(const std::string& sql) const { return query(sql).at(0).at(0); }
  // All rows of all tables.
  std::map<std::string, Table> content() const;
  std::vector<cv::Vec6f> keypoints(const std::string& name) const;
  Geometry geometry(int firstId, int secondId) const;

  // Later calls use that file.
  void useDatabase(const std::string& name) { database_ = name; }
  std::string database() const { return path(database_); }

 private:
  TemporaryFolder root_;
  std::string database_ = "a.db";
};

template <typename T>
std::vector<T> valuesOf(const std::string& blob) {
  std::vector<T> values(blob.size() / sizeof(T));
  blob.copy(reinterpret_cast<char*>(values.data()), blob.size());
  return values;
}

// Whether one of the warnings has `words` in it.
testing::AssertionResult warns(const CollectionSummary& summary, const std::string& words);

}  // namespace annex::test
