// A COLMAP database, with three tables of our own that tell a later run how it was made.
#pragma once

#include <map>

#include "database/sqlite.hpp"
#include "types.hpp"

namespace annex::collection {

// Those that decide the content, by name.
using Settings = std::map<std::string, std::string>;

struct StoredImage {
  int id = 0;
  std::string name;
  int cameraId = 0;
  int keypoints = 0;
  int64_t fingerprint = 0;
  int neighbours = 0;  // how many of those that look most like it have been matched
};

struct StoredCamera {
  Camera camera;
  std::string key;  // photographs with this key share it; empty if none do
};

struct StoredPair {
  cv::Vec2i ids;
  int inliers = 0;  // 0 for a watermark too
};

StoredPair summaryOf(const cv::Vec2i& ids, const PairResult& result);

// For one thread at a time.
class Database {
 public:
  // Opens or creates it. Throws, changing nothing, unless it is empty or ours with these settings.
  Database(const std::string& path, const Settings& settings);

  std::vector<StoredImage> images();
  std::map<int, StoredCamera> cameras();
  std::vector<StoredPair> pairs();
  Features features(const Image& image);
  // Also of an image that a user has deleted, whose pairs may remain.
  int lastImageId();
  void requireRoomForImages();

  // The functions below must be called inside this one.
  template <typename Body>
  void transaction(Body body) {
    connection_.transaction(body);
  }
  void addCamera(int id, const StoredCamera& camera);
  void addImage(const StoredImage& image, const Features& features);
  void addPair(cv::Vec2i ids, const PairResult& result);
  void setNeighbours(int neighbours);

 private:
  bool hasTable(const std::string& name);
  bool hasRows(const std::string& table);
  void requireOurs(const Settings& settings);

  Connection connection_;
  bool descriptorsHaveType_ = false;
};

}  // namespace annex::collection
