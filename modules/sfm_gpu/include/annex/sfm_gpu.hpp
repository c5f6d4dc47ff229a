/// @file
/// Structure from motion: from photographs or their matches to cameras, points and a dataset.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <annex/collection_gpu.hpp>
#include <annex/scene.hpp>

namespace annex {

/// The settings of Mapper.
struct MapperOptions {
  /// Keeps the database's cameras exactly, as for lenses that were calibrated.
  bool holdCameras = false;
};

/// What Mapper found.
struct ANNEX_API Reconstruction {
  /// Each stands upright: +z is up, and the cameras are centred on the origin.
  struct Model : ColmapModel {
    /// Latitude, longitude and altitude of the origin, if GPS has placed the model. Its axes are
    /// then east, north and up, in metres. Otherwise the cameras are about 4 from the origin.
    std::optional<cv::Vec3d> origin;
  };

  struct Stage {
    std::string name;
    double seconds = 0;
  };

  std::vector<Model> models;     ///< the largest first; none only if it was cancelled
  std::vector<LeftOut> leftOut;  ///< every photograph that is in no model
  std::vector<Stage> stages;

  /// Writes the models to the subfolders 0, 1 and so on, in place of any there. As COLMAP does, it
  /// leaves other subfolders alone.
  void write(const std::string& folder) const;
};

/// A global mapper. The same input gives the same bytes.
///
/// | Limit | |
/// | --- | --- |
/// | Photographs | 30,000 |
/// | Keypoints | 500 million |
/// | Verified matches | 1,000 million |
class ANNEX_API Mapper {
 public:
  explicit Mapper(MapperOptions options = {}) : options_(options) {}

  /// Only reads the database, which may be any program's. If it holds no model, as when the camera
  /// only turned or the photographs hardly overlap, it throws cv::Error::StsNoConv with the cause.
  Reconstruction run(const std::string& database, const ProgressCallback& progress = {},
                     Stream& stream = Stream::Null()) const;

 private:
  MapperOptions options_;
};

/// The settings of Reconstructor.
struct ReconstructorOptions {
  CollectionOptions collection;
  MapperOptions mapper;
  int frames = 0;            ///< to take from videos; by default their motion decides
  bool writesImages = true;  ///< if false, it stops at the models in `distorted/`
  /// If the source is a database, the folder of its photographs. Without, it stops at the models.
  std::string photographs;
};

/// What Reconstructor made.
struct ReconstructedScene : Reconstruction {
  /// The largest model in terms of the undistorted images, which are in the order of `models[0]`.
  /// It is empty if none were written.
  Model dataset;
  int photographs = 0;  ///< all that were given, or the frames that were chosen
  /// What to shoot differently, if under half of those are in the largest model. Otherwise empty.
  std::string advice;
  std::vector<std::string> warnings;
};

/// The whole job: frames, matches, models, and a dataset for the trainers of Gaussian splats and
/// radiance fields. Its limits are those of CollectionMatcher and Mapper.
///
/// It replaces what an earlier run wrote to the folder, and refuses to replace any other file.
/// However a run ends, no dataset there looks whole unless it is, and the same call goes on from
/// there.
class ANNEX_API Reconstructor {
 public:
  /// Throws if a setting is out of range.
  explicit Reconstructor(ReconstructorOptions options = {});
  virtual ~Reconstructor() = default;

  /// Whether the name ends in `.db`, `.sqlite` or `.sqlite3`, and is no folder's.
  static bool isDatabase(const std::string& path);

  /// `source` is a folder of photographs, or a COLMAP database, which is only read. It throws as
  /// Mapper does. If `progress` cancels, the result has no models.
  ReconstructedScene run(const std::string& source, const std::string& folder,
                         const ProgressCallback& progress = {}) const;
  /// The same from videos, whose chosen frames go to `distorted/frames`.
  ReconstructedScene run(const std::vector<VideoSource>& videos, const std::string& folder,
                         const ProgressCallback& progress = {}) const;

 protected:
  /// Calls `matcher.run()`. A program that shares that work among processes overrides it.
  virtual CollectionSummary match(const CollectionMatcher& matcher, const std::string& photographs,
                                  const std::string& database,
                                  const ProgressCallback& progress) const;

 private:
  class Job;

  ReconstructorOptions options_;
};

}  // namespace annex
