/// @file
/// From a folder of photographs to a COLMAP database of features and verified matches.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <annex/core.hpp>

namespace annex {

/// The settings of CollectionMatcher.
///
/// The pairs are those of `allPairs`, `sequential`, `neighbours` and `pairsFile` together. If none
/// of the four is set, up to 100 photographs get all pairs. More get those that are alike, near by
/// name or near by GPS, and then those that close loops or join groups.
struct CollectionOptions {
  enum class JpegDecoder {
    Auto,    ///< the GPU's decoder, if it has one and the folder repays its start-up
    Nvjpeg,  ///< the GPU's decoder, or an error
    Cpu,
  };

  /// A folder in which the mask of `a/b.jpg` is `a/b.jpg.png` or `a/b.png`. Or one file, which is
  /// the mask of all. Black is ignored.
  std::string masks;
  /// A COLMAP camera model, such as `OPENCV`. If its parameters follow, as in
  /// `PINHOLE,1200,1200,960,540`, all photographs share that camera.
  std::string camera = "SIMPLE_RADIAL";
  bool singleCamera = false;  ///< all photographs share the camera of the first
  int maxImageSize = 3200;    ///< a longer side is reduced to this for extraction; 64 to 16,384
  int maxFeatures = 8192;     ///< of each photograph; 16 to 131,072

  bool allPairs = false;
  int sequential = 0;     ///< pairs each photograph with so many that follow it by name
  int neighbours = 0;     ///< pairs each photograph with so many that look most like it
  std::string pairsFile;  ///< has two names on each line

  bool guided = true;   ///< searches verified pairs again along their epipolar lines
  bool tensor = false;  ///< also runs tensor matching on the pairs with 100 inliers

  /// The GPUs that share the work. If empty, the default back end and the current device.
  std::vector<int> devices;
  /// The budget on the host and on each GPU, in MiB; at least 256. One photograph's SIFT may
  /// exceed it.
  int memory = 4096;
  JpegDecoder jpegDecoder = JpegDecoder::Auto;

  bool cameraPerFolder =
      false;  ///< the photographs of one folder and size share a camera, whatever they say
  bool cameraPerImage = false;
  bool overwrite = false;  ///< empties the database first
  /// Empties it only if it is ours, and was made with other settings or from other photographs.
  bool overwriteIfDifferent = false;
};

/// A photograph that could not be used.
struct LeftOut {
  std::string name;
  std::string reason;
};

/// What the database holds after a run.
struct CollectionSummary {
  struct Pair {
    int first = 0;  ///< an index into `images`
    int second = 0;
    int matches = 0;
  };

  std::vector<std::string> images;
  int64_t keypoints = 0;
  int64_t triedPairs = 0;
  std::vector<Pair> verifiedPairs;
  /// The images that verified pairs connect, largest group first. An image that matches nothing is
  /// a group of one.
  std::vector<std::vector<int>> groups;

  int newImages = 0;  ///< added by this run
  int64_t newPairs = 0;
  /// What was left out and why, a sentence each.
  std::vector<std::string> warnings;
  bool cancelled = false;

  int cameras = 0;
  int guessedFocalLengths = 0;  ///< cameras whose focal length is only a guess
  int gpsPositions = 0;
  int64_t stillPairs = 0;  ///< verified pairs between which nothing has moved
  int64_t backdropPairs =
      0;  ///< verified pairs whose still matches were left out for the moving ones
  std::vector<LeftOut> leftOut;  ///< each also has a warning
};

/// Does the work of COLMAP's feature extractor and matchers.
///
/// | Limit | |
/// | --- | --- |
/// | Photographs | 500,000, each of up to 2^30 pixels and 2 GiB |
/// | Pairs | 50 million, which is all pairs of 10,000 photographs |
class ANNEX_API CollectionMatcher {
 public:
  /// Throws if a setting is out of range.
  explicit CollectionMatcher(CollectionOptions options = {});

  const CollectionOptions& options() const { return options_; }

  /// Adds the photographs of `folder` and its subfolders to `database`, and then the pairs that it
  /// lacks. It follows photographs that were deleted, renamed or changed. However a run ends, the
  /// database is valid and the next run goes on from there. Throws, and changes nothing, if the
  /// database has other features or was made with other settings. `progress` counts photographs and
  /// then pairs; a run that it ends keeps its work so far.
  CollectionSummary run(const std::string& folder, const std::string& database,
                        const ProgressCallback& progress = {}) const;

 private:
  CollectionOptions options_;
};

/// A video, from whatever decodes it, such as a cv::VideoCapture.
struct VideoSource {
  /// Gives the next frame, grey or BGR with 8 bits. Returns false at the end.
  using Reader = std::function<bool(cv::Mat& frame)>;

  std::string name;              ///< which starts the name of each frame's file
  std::function<Reader()> open;  ///< starts from the first frame; called twice if `count` is given
};

/// Chooses sharp frames of the videos by how far the view has moved, and writes them to `folder` as
/// `NAME-000123.jpg`. It removes other frames that it wrote of them, and refuses a folder that has
/// anyone else's files of such names. With `count`, that many are chosen from all the videos
/// together. Returns the names of the files, or nothing if `progress` cancelled.
ANNEX_API std::vector<std::string> extractFrames(const std::vector<VideoSource>& videos,
                                                 const std::string& folder, int count = 0,
                                                 const ProgressCallback& progress = {});

}  // namespace annex
