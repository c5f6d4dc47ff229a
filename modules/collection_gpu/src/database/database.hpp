// A COLMAP database, with tables of our own that tell a later run how it was made.
#pragma once

#include <map>

#include <annex/collection_gpu.hpp>
#include <annex/detail/colmap_writer.hpp>

#include "types.hpp"

namespace annex::collection {

// Those that decide the content, by name. One that is empty is not stored.
using Settings = std::map<std::string, std::string>;

struct StoredImage : ColmapDatabase::Image {
  int keypoints = 0;
  Fingerprint fingerprint;
  int neighbours = 0;  // how many of those that look most like it have been matched
  bool hasFeatures = true;
};

struct StoredCamera {
  Camera camera;
  std::string key;  // photographs with this key share it; empty if none do
};

struct StoredPair {
  cv::Vec2i ids;
  int inliers = 0;  // 0 for a watermark too
  int candidates = 0;
  Stillness stillness;
  cv::Matx33f fundamental;  // 0 unless the pair is verified and not planar
};

StoredPair summaryOf(const cv::Vec2i& ids, const PairResult& result);

// For one thread at a time.
class Database {
 public:
  // Opens or creates it. Unless it `overwrites`, it throws, changing nothing, if the file is
  // neither empty nor ours with these settings.
  Database(const std::string& path, const Settings& settings, const CollectionOptions& options);

  std::vector<StoredImage> images();
  // Brings a file of an earlier format up to date. The functions below need that.
  void migrate();

  std::map<int, StoredCamera> cameras();
  std::vector<StoredPair> pairs();
  Features features(const Image& image);
  // As it was before any of its candidates was accepted.
  PairResult pair(const StoredPair& stored);
  // Also of an image that has been deleted.
  int lastImageId();
  // Whether pairs have been added since the last finish().
  bool isUnfinished();
  // Whether any have been deleted since then.
  bool hasLostPairs();

  // The functions below must be called inside this one.
  template <typename Body>
  void transaction(Body body) {
    connection_.transaction(body);
  }
  void addCamera(int id, const StoredCamera& camera);
  void addImage(const StoredImage& image, const Features& features);
  void renameImage(int id, const std::string& name) { colmap_.renameImage(id, name); }
  void setFingerprint(int id, const Fingerprint& fingerprint);
  void removeImages(const std::vector<int>& ids);
  // By the image's id.
  void setCameras(const std::map<int, int>& cameraIds);
  void setPair(const cv::Vec2i& ids, const PairResult& result);
  // Makes the next run choose neighbours for all images again.
  void forgetNeighbours();
  // Drops the candidates, and notes that each image has been matched with so many neighbours.
  void finish(int neighbours);

 private:
  void create(const Settings& settings, bool overwrites);
  // In words; empty if there is none. Throws unless the database is ours.
  std::string differenceFrom(const Settings& settings);
  void requireOurFeatures();
  int64_t setting(const std::string& name);
  void set(const std::string& name, int64_t value);

  detail::ColmapWriter colmap_;
  detail::Connection& connection_;
  bool isMarkedUnfinished_ = false;
};

}  // namespace annex::collection
