/// @file
/// Drop-in replacements for OpenCV's SIFT, ORB, corners and matchers, and a pipeline for many
/// images.
#pragma once

#include <cfloat>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <opencv2/features2d.hpp>

#include <annex/core.hpp>

namespace annex {

/// Features in the back end's memory, as the detectAndComputeAsync() of SIFT and ORB leaves them.
struct ANNEX_API GpuFeatures {
  /// capacity x 7, CV_32F. A row has the bytes of a cv::KeyPoint, so the last two are integers.
  GpuMat keypoints;
  /// capacity x 128 from SIFT, and capacity x 32 from ORB.
  GpuMat descriptors;
  /// 1 x 3, CV_32S: the rows in use; the keypoints found, which is more if only the strongest were
  /// kept; and a value that is 0 unless the image was too dense for the asynchronous form.
  GpuMat count;

  /// Waits for the features and copies out the rows in use. Returns how many keypoints were left
  /// out for lack of capacity. Throws if the image was too dense.
  int download(std::vector<cv::KeyPoint>& points, cv::OutputArray rows = cv::noArray(),
               Stream& stream = Stream::Null()) const;
};

/// SIFT with the features of cv::SIFT. Results repeat bit for bit, sorted by x, then y.
///
/// | Limit | |
/// | --- | --- |
/// | Image | 8-bit; 1, 3 (BGR) or 4 channels; 65,536 px a side and 2^28 px in all |
/// | nOctaveLayers | 1 to 64 |
/// | sigma | filters of up to 257 taps: about 16 with three layers, 4.6 with one |
///
/// An object keeps its work space, about 150 bytes per pixel, until clear(). Calls on one
/// object take turns; give each thread its own to run them together.
class ANNEX_API SIFT : public cv::SIFT {
 public:
  static cv::Ptr<SIFT> create(int nfeatures = 0, int nOctaveLayers = 3,
                              double contrastThreshold = 0.04, double edgeThreshold = 10,
                              double sigma = 1.6, bool enable_precise_upscale = false);
  /// `descriptorType` is CV_32F or CV_8U.
  static cv::Ptr<SIFT> create(int nfeatures, int nOctaveLayers, double contrastThreshold,
                              double edgeThreshold, double sigma, int descriptorType,
                              bool enable_precise_upscale = false);
  /// The real-time preset of setImageScale() and setFilterScale(). Its features are not OpenCV's.
  static cv::Ptr<SIFT> createFast(int nfeatures = 0, int descriptorType = CV_32F);

  using cv::SIFT::detectAndCompute;
  /// cv::Feature2D::detectAndCompute() on a given stream. Any array may be a GpuMat.
  virtual void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                                std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                                bool useProvidedKeypoints, Stream& stream) = 0;

  /// Enqueues the work and leaves the result on the device. If there are more than `capacity`
  /// keypoints, the strongest are kept and GpuFeatures::count says so.
  virtual void detectAndComputeAsync(cv::InputArray image, cv::InputArray mask,
                                     GpuFeatures& features, int capacity,
                                     Stream& stream = Stream::Null()) = 0;

  /// All the features, on the device, with no row to spare. It waits for their number, but returns
  /// while the descriptors are still being computed.
  virtual GpuFeatures detectAndComputeOnDevice(cv::InputArray image,
                                               cv::InputArray mask = cv::noArray(),
                                               Stream& stream = Stream::Null()) = 0;

  // NOLINTBEGIN(modernize-use-override): cv::SIFT has these ten only in later versions.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winconsistent-missing-override"
#endif
  virtual void setNFeatures(int maxFeatures) = 0;
  virtual int getNFeatures() const = 0;
  virtual void setNOctaveLayers(int nOctaveLayers) = 0;
  virtual int getNOctaveLayers() const = 0;
  virtual void setContrastThreshold(double contrastThreshold) = 0;
  virtual double getContrastThreshold() const = 0;
  virtual void setEdgeThreshold(double edgeThreshold) = 0;
  virtual double getEdgeThreshold() const = 0;
  virtual void setSigma(double sigma) = 0;
  virtual double getSigma() const = 0;
#ifdef __clang__
#pragma clang diagnostic pop
#endif
  // NOLINTEND(modernize-use-override)

  /// What create() was given as `enable_precise_upscale`.
  virtual bool getPreciseUpscale() const = 0;
  /// The size of the first octave relative to the image, from 0.5 to OpenCV's 2.
  virtual void setImageScale(double scale) = 0;
  virtual double getImageScale() const = 0;
  /// A factor on sigma, and so on the width of every filter and window, from 0.25 to OpenCV's 1.
  virtual void setFilterScale(double scale) = 0;
  virtual double getFilterScale() const = 0;
  /// RootSIFT: each value d becomes round(512 sqrt(d / sum of all 128)), at most 255.
  virtual void setRootSift(bool enable) = 0;
  virtual bool getRootSift() const = 0;
  /// Detects one keypoint per extremum, with angle 0. Provided keypoints keep their angle.
  virtual void setUpright(bool enable) = 0;
  virtual bool getUpright() const = 0;
  /// Multiplies each keypoint's response by its size. A limit on the features then keeps more of
  /// the large ones, which are found again from farther away.
  virtual void setPreferLarge(bool enable) = 0;
  virtual bool getPreferLarge() const = 0;
};

/// ORB with the features of cv::ORB. The GPU lists them by level and then row by row.
///
/// | Limit | |
/// | --- | --- |
/// | Image | 8-bit; 1, 3 (BGR) or 4 channels; 65,535 px a side and 2^28 px in all |
/// | nlevels | 1 to 64 |
/// | patchSize | 2 to 255 |
///
/// Calls on one object take turns.
class ANNEX_API ORB : public cv::ORB {
 public:
  static cv::Ptr<ORB> create(int nfeatures = 500, float scaleFactor = 1.2F, int nlevels = 8,
                             int edgeThreshold = 31, int firstLevel = 0, int WTA_K = 2,
                             ScoreType scoreType = HARRIS_SCORE, int patchSize = 31,
                             int fastThreshold = 20);

  using cv::ORB::detectAndCompute;
  /// cv::Feature2D::detectAndCompute() on a given stream. Any array may be a GpuMat.
  virtual void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                                std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                                bool useProvidedKeypoints, Stream& stream) = 0;

  /// Enqueues the work and leaves the result on the device. A level has at most its share of
  /// `nfeatures`, where the other forms also keep all that tie with the last.
  virtual void detectAndComputeAsync(cv::InputArray image, cv::InputArray mask,
                                     GpuFeatures& features, Stream& stream = Stream::Null()) = 0;
  /// The same for a batch, in which neighbours of one size share their launches. `masks` may be
  /// empty.
  virtual void detectAndComputeAsync(const std::vector<GpuMat>& images,
                                     const std::vector<GpuMat>& masks,
                                     std::vector<GpuFeatures>& features,
                                     Stream& stream = Stream::Null()) = 0;
};

/// FAST with the keypoints of cv::FastFeatureDetector, in its order. An image has the limits of
/// ORB's.
class ANNEX_API FastFeatureDetector : public cv::FastFeatureDetector {
 public:
  static cv::Ptr<FastFeatureDetector> create(int threshold = 10, bool nonmaxSuppression = true,
                                             DetectorType type = TYPE_9_16);

  using cv::FastFeatureDetector::detect;
  /// On a given stream. Either array may be a GpuMat.
  virtual void detect(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
                      cv::InputArray mask, Stream& stream) const = 0;
};

/// As cv::FAST.
ANNEX_API void FAST(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints, int threshold,
                    bool nonmaxSuppression = true,
                    cv::FastFeatureDetector::DetectorType type = cv::FastFeatureDetector::TYPE_9_16,
                    Stream& stream = Stream::Null());

/// @name Corners
/// The three forms of cv::goodFeaturesToTrack, with its corners in its order. Any array may be a
/// GpuMat, and the call waits for their number. An image is CV_8UC1 or CV_32FC1, of the sizes that
/// ORB takes.
/// @{
ANNEX_API void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                                   double qualityLevel, double minDistance,
                                   cv::InputArray mask = cv::noArray(), int blockSize = 3,
                                   bool useHarrisDetector = false, double k = 0.04,
                                   Stream& stream = Stream::Null());
ANNEX_API void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                                   double qualityLevel, double minDistance, cv::InputArray mask,
                                   int blockSize, int gradientSize, bool useHarrisDetector = false,
                                   double k = 0.04, Stream& stream = Stream::Null());
ANNEX_API void goodFeaturesToTrack(cv::InputArray image, cv::OutputArray corners, int maxCorners,
                                   double qualityLevel, double minDistance, cv::InputArray mask,
                                   cv::OutputArray cornersQuality, int blockSize = 3,
                                   int gradientSize = 3, bool useHarrisDetector = false,
                                   double k = 0.04, Stream& stream = Stream::Null());
/// @}

/// The result of SiftPipeline for one image.
struct FrameFeatures {
  size_t index = 0;
  cv::Size imageSize;
  std::vector<cv::KeyPoint> keypoints;
  cv::Mat descriptors;
  std::string error;  ///< why this image has no features; empty if all went well
};

/// Extracts features from many images: CPU threads load and convert while the GPU computes.
/// At most two images per thread are in flight. An object runs one job at a time.
/// save() and read() keep the number of threads and SIFT's settings.
class ANNEX_API SiftPipeline : public cv::Algorithm {
 public:
  /// Gets each result in order, on the calling thread, and may move from it. Returning false
  /// cancels the run.
  using Sink = std::function<bool(FrameFeatures& frame)>;

  /// Takes the settings that `sift` has now, and the default back end. `threads` is from 1 to
  /// 256, or 0 for one per core up to 16.
  static cv::Ptr<SiftPipeline> create(const cv::Ptr<SIFT>& sift, int threads = 0);

  /// A collection: `load` is called from several threads at once. If it throws, or the image is
  /// empty or unsuitable, that result has an error and the run goes on.
  virtual void runCollection(size_t count, const std::function<cv::Mat(size_t index)>& load,
                             const Sink& sink) = 0;

  /// A video: `read` fills an empty matrix, one call at a time, until it returns false. If it
  /// throws, the earlier results are delivered and the exception passes on.
  virtual void runSequence(const std::function<bool(cv::Mat& frame)>& read, const Sink& sink) = 0;
};

namespace match {
class TrainSet;
}

/// The tests that a match must pass. A number converts to options with that ratio.
struct MatchOptions {
  constexpr MatchOptions(double loweRatio = 0.8, bool isMutual = false, bool testsBothWays = false,
                         float largestDistance = FLT_MAX)
      : ratio(static_cast<float>(loweRatio)),
        mutual(isMutual),
        ratioBothWays(testsBothWays),
        maxDistance(largestDistance) {}

  float ratio;         ///< the nearest distance must be below this times the second nearest
  bool mutual;         ///< the query must also be the nearest to its train descriptor
  bool ratioBothWays;  ///< the same, and the train descriptor must pass the ratio test too
  float maxDistance;
};

/// The matches of many pairs in the back end's memory, as estimateTwoViewsAsync() reads them.
struct ANNEX_API GpuMatches {
  /// A CV_32SC4 row per pair: its query set, its train set, its first row in `matches`, and its
  /// count.
  GpuMat pairs;
  /// A CV_32SC2 row per match: the query and the train descriptor. The pairs follow each other
  /// without gaps, each with its best ratio first. There is a row for every query, so the last are
  /// unused.
  GpuMat matches;
  /// A CV_32F row for each of those.
  GpuMat distances;

  /// Waits for the matches and lists them in that order. imgIdx is the train set.
  void download(std::vector<std::vector<cv::DMatch>>& lists, Stream& stream = Stream::Null()) const;
};

/// The known geometry of pairs of images, which restricts a query's candidates.
struct MatchGuide {
  enum class Kind {
    Homography,  ///< to those near the mapped query, in the train image
    Epipolar,    ///< to those that fit F, with train^T F query = 0, by Sampson's distance
  };

  Kind kind = Kind::Epipolar;
  /// A row of nine CV_64F per pair, or for one pair a 3 x 3 matrix. A pair with zeros gets no
  /// matches.
  GpuMat models;
  float threshold = 3;  ///< pixels
};

/// Brute-force matching with the results of cv::BFMatcher. Ties go to the lowest index.
///
/// | Norm | Descriptors |
/// | --- | --- |
/// | NORM_L2, NORM_L2SQR, NORM_L1 | CV_32F or CV_8U |
/// | NORM_HAMMING, NORM_HAMMING2 | CV_8U |
///
/// Descriptors have up to 32,768 columns and 2^30 rows. Masks are CV_8UC1, query rows by train
/// rows. Descriptors may be GpuMats everywhere; masks only in the functions declared here. Host
/// arrays given to add() are uploaded at every match, so add a GpuMat to keep a large set on the
/// device.
class ANNEX_API BFMatcher : public cv::BFMatcher {
 public:
  /// With OpenCV's `crossCheck`, a match is kept only if each side is the other's nearest allowed
  /// descriptor. It needs k = 1, and radiusMatch() ignores it.
  BFMatcher(int norm = cv::NORM_L2, bool checksBothWays = false);
  static cv::Ptr<BFMatcher> create(int normType = cv::NORM_L2, bool crossCheck = false);

  /// @name OpenCV's interface
  /// @{
  using cv::BFMatcher::read;
  using cv::BFMatcher::write;
  void add(cv::InputArrayOfArrays descriptors) override;
  void clear() override;
  bool empty() const override;
  cv::Ptr<cv::DescriptorMatcher> clone(bool emptyTrainData = false) const override;
  cv::String getDefaultName() const override;
  void save(const cv::String& filename) const override;
  void write(cv::FileStorage& storage) const override;
  void read(const cv::FileNode& node) override;
  /// @}

  /// Lowe's ratio test: the queries whose nearest distance is below the ratio times the second
  /// nearest. A query with fewer than two candidates has no match. Here and below, a matcher with
  /// `crossCheck` is always mutual. A mask cannot go with `ratioBothWays`.
  void ratioMatch(cv::InputArray query, cv::InputArray train, std::vector<cv::DMatch>& matches,
                  const MatchOptions& options = {}, cv::InputArray mask = cv::noArray(),
                  Stream& stream = Stream::Null()) const;
  void ratioMatch(cv::InputArray query, cv::InputArray train, std::vector<cv::DMatch>& matches,
                  const MatchOptions& options, Stream& stream) const {
    ratioMatch(query, train, matches, options, cv::noArray(), stream);
  }

  /// ratioMatch() for each pair (query set, train set) of `descriptors`. Each set is uploaded once.
  /// imgIdx is the train set.
  void ratioMatchPairs(const std::vector<cv::Mat>& descriptors, const std::vector<cv::Vec2i>& pairs,
                       std::vector<std::vector<cv::DMatch>>& matches,
                       const MatchOptions& options = {}, Stream& stream = Stream::Null()) const;
  /// The same for sets that are on the device already.
  void ratioMatchPairs(const std::vector<GpuMat>& descriptors, const std::vector<cv::Vec2i>& pairs,
                       std::vector<std::vector<cv::DMatch>>& matches,
                       const MatchOptions& options = {}, Stream& stream = Stream::Null()) const;

  /// Enqueues the matching of many pairs, and leaves the result on the device. The pairs may have
  /// up to 2^31 - 1 queries in all.
  void ratioMatchPairsAsync(const std::vector<GpuMat>& descriptors,
                            const std::vector<cv::Vec2i>& pairs, GpuMatches& matches,
                            const MatchOptions& options = {},
                            Stream& stream = Stream::Null()) const;
  /// The same, reading the counts on the device. If GpuFeatures::count is empty, all rows are used.
  void ratioMatchPairsAsync(const std::vector<GpuFeatures>& features,
                            const std::vector<cv::Vec2i>& pairs, GpuMatches& matches,
                            const MatchOptions& options = {},
                            Stream& stream = Stream::Null()) const;

  /// ratioMatch() among the train keypoints that agree with the guide. A query's only candidate
  /// passes the ratio test, so set a greatest distance.
  void guidedMatch(const std::vector<cv::KeyPoint>& queryKeypoints, cv::InputArray query,
                   const std::vector<cv::KeyPoint>& trainKeypoints, cv::InputArray train,
                   const MatchGuide& guide, std::vector<cv::DMatch>& matches,
                   const MatchOptions& options = {}, Stream& stream = Stream::Null()) const;
  /// The same for many pairs. Features without a count need only x and y in their keypoints.
  void guidedMatchPairsAsync(const std::vector<GpuFeatures>& features,
                             const std::vector<cv::Vec2i>& pairs, const MatchGuide& guide,
                             GpuMatches& matches, const MatchOptions& options = {},
                             Stream& stream = Stream::Null()) const;

  /// Writes a match table: a row per query and `k` columns of CV_32SC4, nearest first. An element
  /// has the bytes of a cv::DMatch, with trainIdx -1 where there is no match.
  void knnMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table, int k,
                     cv::InputArray mask = cv::noArray(), Stream& stream = Stream::Null()) const;

  /// ratioMatch() into a match table of one column.
  void ratioMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                       float ratio = 0.8F, cv::InputArray mask = cv::noArray(),
                       Stream& stream = Stream::Null()) const;
  /// The same, reading the counts on the device. The table has a row per row of capacity.
  /// Features of an image that was too dense count as none; GpuFeatures::download() reports that.
  void ratioMatchAsync(const GpuFeatures& query, const GpuFeatures& train, cv::OutputArray table,
                       float ratio = 0.8F, Stream& stream = Stream::Null()) const;

  /// Waits for a match table and lists its matches, row after row.
  static void convert(cv::InputArray table, std::vector<cv::DMatch>& matches,
                      Stream& stream = Stream::Null());
  /// The same with one list per query.
  static void convert(cv::InputArray table, std::vector<std::vector<cv::DMatch>>& matches,
                      Stream& stream = Stream::Null());

  /// @name The calls of cv::cuda::DescriptorMatcher, whose results are match tables here
  /// @{
  void matchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                  cv::InputArray mask = cv::noArray(), Stream& stream = Stream::Null()) const {
    knnMatchAsync(query, train, table, 1, mask, stream);
  }
  /// The table has a sorted row for each match and one that ends it, so this waits for their
  /// number.
  void radiusMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                        float maxDistance, cv::InputArray mask = cv::noArray(),
                        Stream& stream = Stream::Null()) const;
  static void matchConvert(cv::InputArray table, std::vector<cv::DMatch>& matches) {
    convert(table, matches);
  }
  static void knnMatchConvert(cv::InputArray table, std::vector<std::vector<cv::DMatch>>& matches,
                              bool compactResult = false);
  static void radiusMatchConvert(cv::InputArray table,
                                 std::vector<std::vector<cv::DMatch>>& matches,
                                 bool compactResult = false);
  /// @}

 protected:
  void knnMatchImpl(cv::InputArray query, std::vector<std::vector<cv::DMatch>>& matches, int k,
                    cv::InputArrayOfArrays masks, bool compactResult) override;
  void radiusMatchImpl(cv::InputArray query, std::vector<std::vector<cv::DMatch>>& matches,
                       float maxDistance, cv::InputArrayOfArrays masks,
                       bool compactResult) override;

 private:
  void showToBase(size_t image);

  std::shared_ptr<match::TrainSet> train_;  ///< shared with copies until one of them changes it
};

/// Stands in for cv::FlannBasedMatcher, and finds the true neighbours that it aims at. Only where
/// that would take longer, as for a large set without a GPU, it is OpenCV's. As there, bytes need
/// an LSH index, and masks are ignored.
class ANNEX_API FlannBasedMatcher : public cv::FlannBasedMatcher {
 public:
  using cv::FlannBasedMatcher::FlannBasedMatcher;
  static cv::Ptr<FlannBasedMatcher> create();

  /// The index is built only when a search needs it.
  void train() override {}
  cv::Ptr<cv::DescriptorMatcher> clone(bool emptyTrainData = false) const override;

 protected:
  void knnMatchImpl(cv::InputArray query, std::vector<std::vector<cv::DMatch>>& matches, int k,
                    cv::InputArrayOfArrays masks, bool compactResult) override;
  void radiusMatchImpl(cv::InputArray query, std::vector<std::vector<cv::DMatch>>& matches,
                       float maxDistance, cv::InputArrayOfArrays masks,
                       bool compactResult) override;

 private:
  /// Null if FLANN should search.
  cv::Ptr<BFMatcher> exactMatcherFor(cv::InputArray query, int k);

  double secondsLost_ = 0;  ///< by exact searches, against an index that was there
};

/// The factories of cv::DescriptorMatcher and cv::cuda::DescriptorMatcher.
class ANNEX_API DescriptorMatcher : public BFMatcher {
 public:
  using BFMatcher::BFMatcher;
  /// By a name such as `BruteForce-Hamming` or `FlannBased`.
  static cv::Ptr<cv::DescriptorMatcher> create(const cv::String& descriptorMatcherType);
  static cv::Ptr<cv::DescriptorMatcher> create(MatcherType matcherType);
  static cv::Ptr<DescriptorMatcher> createBFMatcher(int normType = cv::NORM_L2);
};

}  // namespace annex
