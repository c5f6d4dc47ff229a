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
/// of the four is set, up to 300 photographs get all pairs, and more get 50 neighbours each.
struct CollectionOptions {
  enum class JpegDecoder {
    Auto,    ///< the GPU's decoder, if it has one and the folder repays its start-up
    Nvjpeg,  ///< the GPU's decoder, or an error
    Cpu,
  };

  /// A folder in which the mask of `a/b.jpg` is `a/b.jpg.png` or `a/b.png`. Black is ignored.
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
};

struct CollectionProgress {
  enum class Stage { Extraction, Retrieval, Matching };

  Stage stage = Stage::Extraction;
  int64_t done = 0;  ///< photographs or, in Matching, pairs
  int64_t total = 0;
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
};

/// Does the work of COLMAP's feature extractor and matchers.
///
/// | Limit | |
/// | --- | --- |
/// | Photographs | 500,000, each of up to 2^30 pixels and 2 GiB |
/// | Pairs | 50 million, which is all pairs of 10,000 photographs |
class ANNEX_API CollectionMatcher {
 public:
  /// Called on the caller's thread. Returning false ends the run, which keeps its work so far.
  using Callback = std::function<bool(const CollectionProgress&)>;

  /// Throws if a setting is out of range.
  explicit CollectionMatcher(CollectionOptions options = {});

  const CollectionOptions& options() const { return options_; }

  /// Adds the photographs of `folder` and its subfolders to `database`, and then the pairs that it
  /// lacks. However a run ends, the database is valid and the next run goes on from there. Throws,
  /// and changes nothing, if the database has other features or was made with other settings.
  CollectionSummary run(const std::string& folder, const std::string& database,
                        const Callback& progress = {}) const;

 private:
  CollectionOptions options_;
};

}  // namespace annex
