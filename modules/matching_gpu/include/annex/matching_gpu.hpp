/// @file
/// Third-order matching, which compares triangles and so copes with repeated patterns.
#pragma once

#include <vector>

#include <annex/features2d_gpu.hpp>

namespace annex {

/// Finds a one-to-one matching that keeps the shapes of triangles.
///
/// Each match has a support from 0 to about 1: how well the triangles around it agree under the
/// matching. cv::DMatch::distance is 1 minus the support, so that lower is better as usual.
/// Matches are sorted by queryIdx and repeat bit for bit. Calls block. Several threads may match
/// with one object as long as none changes its settings.
class ANNEX_API TensorMatcher : public cv::Algorithm {
 public:
  /// How matchPoints() stores the affinities of triangles.
  enum class Technique : int {
    Exact = 0,            ///< each triangle's nearest shapes, gathered by their first point
    Replicated = 1,       ///< the same, gathered by all three points
    ReferenceBinned = 2,  ///< one list of nearest shapes per bin of the smaller set's triangles
    BothBinned = 3,       ///< a grid over the shapes of both sets; the least memory
    EqualClusters = 4,    ///< shapes in clusters of 32, for equal work; the default
    Capped = 5            ///< BothBinned, keeping in each cell the shapes that contribute most
  };

  enum class Solver : int {
    Reweighted = 0,  ///< random walks that enforce one-to-one; the default
    Power = 1,       ///< power iteration; poor with outliers
    /// Reweighted, and then a search on the host from many starts. It finds a few points among many
    /// more often, and takes no descriptors.
    Thorough = 2
  };

  static cv::Ptr<TensorMatcher> create();

  /// Matches two sets of 3 to 512 points under any rotation, scale and shift. A set is a
  /// std::vector of 2-D points, an N x 2 matrix, or an N x 1 matrix of two channels. Every point
  /// of the smaller set gets a match, unless its support is below getMinSupport(). Descriptors,
  /// a row per point, favour pairs that look alike.
  virtual void matchPoints(cv::InputArray queryPoints, cv::InputArray trainPoints,
                           std::vector<cv::DMatch>& matches,
                           cv::InputArray queryDescriptors = cv::noArray(),
                           cv::InputArray trainDescriptors = cv::noArray(),
                           Stream& stream = Stream::Null()) const = 0;

  /// Matches the features of two images, up to 131,072 a side. The keypoints need angle and size.
  /// Byte descriptors are compared by Hamming distance unless they have SIFT's 128 columns; all
  /// others by L2. Of the settings, only the seed and the least support apply.
  virtual void match(const std::vector<cv::KeyPoint>& queryKeypoints,
                     cv::InputArray queryDescriptors,
                     const std::vector<cv::KeyPoint>& trainKeypoints,
                     cv::InputArray trainDescriptors, std::vector<cv::DMatch>& matches,
                     Stream& stream = Stream::Null()) const = 0;
  /// The same from SIFT::detectAndComputeAsync().
  virtual void match(const GpuFeatures& query, const GpuFeatures& train,
                     std::vector<cv::DMatch>& matches, Stream& stream = Stream::Null()) const = 0;

  virtual void setTechnique(Technique technique) = 0;
  virtual Technique getTechnique() const = 0;
  virtual void setSolver(Solver solver) = 0;
  virtual Solver getSolver() const = 0;
  /// Triangles drawn for each point of the smaller set: 1 to 4,096, by default 200.
  virtual void setTrianglesPerPoint(int count) = 0;
  virtual int getTrianglesPerPoint() const = 0;
  /// Shapes that each triangle is compared with, up to 4,096. The default, 0, takes 0.2% of all
  /// but from 256 to 2,000.
  virtual void setNeighbours(int count) = 0;
  virtual int getNeighbours() const = 0;
  /// Whether one point set may be a mirror image of the other. Off by default.
  virtual void setAllowMirror(bool allow) = 0;
  virtual bool getAllowMirror() const = 0;
  /// Drops matches with less support: 0 (the default) to 1.
  virtual void setMinSupport(double support) = 0;
  virtual double getMinSupport() const = 0;
  /// Decides which triangles are drawn.
  virtual void setSeed(int seed) = 0;
  virtual int getSeed() const = 0;
};

}  // namespace annex
