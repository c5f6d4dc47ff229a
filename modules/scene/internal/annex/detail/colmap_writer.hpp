// Writes COLMAP's database, in whichever layout the file has.
#pragma once

#include <annex/detail/sqlite.hpp>
#include <annex/scene.hpp>

namespace annex::detail {

class ANNEX_API ColmapWriter : public ColmapDatabase {
 public:
  // Opens or creates the file. Throws unless it is empty or a COLMAP database.
  explicit ColmapWriter(const std::string& path);

  Connection& connection() const { return *connection_; }

  // The functions below must be called inside a transaction.
  // Makes the tables that the file lacks, and a frame for each image without one.
  void createTables();
  void dropTables();
  void addCamera(int id, const Camera& camera);
  void addImage(const Image& image, const cv::Mat& keypoints, const cv::Mat& descriptors);
  void renameImage(int id, const std::string& name);
  // After these two, call removeOrphans() once.
  void setCameraOf(int imageId, int cameraId);
  void removeImage(int id);
  // Deletes the features, pairs, frames and cameras that belong to no image.
  void removeOrphans();
  // The first of `ids` is the lower.
  void setPair(const cv::Vec2i& ids, const std::vector<cv::Vec2i>& matches,
               const std::vector<cv::Vec2i>& inliers, const PairGeometry& geometry);

 private:
  void addFrame(int imageId, int cameraId);
  void addGps(const Image& image, const cv::Vec3d& place);

  bool descriptorsHaveType_;
};

}  // namespace annex::detail
