/// @file
/// Matchers for cv::Stitcher::setFeaturesMatcher(). Link `opencv_stitching` yourself.
///
/// They take the place of the descriptor search in OpenCV's own matcher for that mode, which then
/// fits and judges the transformation. They run on the default back end.
#pragma once

#include <functional>
#include <utility>

#include <opencv2/stitching.hpp>

#include <annex/matching_gpu.hpp>

namespace annex {
namespace detail {

using StitchingFeatures = cv::detail::ImageFeatures;
using PairSearch = std::function<void(const StitchingFeatures&, const StitchingFeatures&,
                                      std::vector<cv::DMatch>&)>;

class SearchingMatcher final : public cv::detail::FeaturesMatcher {
 public:
  explicit SearchingMatcher(PairSearch search) : search_(std::move(search)) {}

 private:
  void match(const StitchingFeatures& first, const StitchingFeatures& second,
             cv::detail::MatchesInfo& info) override {
    info.matches.clear();
    if (!first.keypoints.empty() && !second.keypoints.empty()) search_(first, second, info.matches);
  }

  PairSearch search_;
};

template <typename Base>
struct FittingMatcher final : Base {
  explicit FittingMatcher(const PairSearch& search) {
    this->impl_ = cv::makePtr<SearchingMatcher>(search);
    // OpenCV's worker threads would not use the caller's CUDA device.
    this->is_thread_safe_ = false;
  }

  // OpenCV takes two images for duplicates if nearly all their matches are right, as exact matches
  // often are. Here they are so only if they also lie on top of each other.
  void match(const StitchingFeatures& first, const StitchingFeatures& second,
             cv::detail::MatchesInfo& info) override {
    constexpr double kHighestConfidence = 3;
    Base::match(first, second, info);
    if (info.confidence > 0 || info.num_inliers == 0 || info.H.empty()) return;
    if (cv::norm(info.H, cv::Mat::eye(3, 3, CV_64F), cv::NORM_INF) > 0.05)
      info.confidence = kHighestConfidence;
  }
};

inline cv::Ptr<cv::detail::FeaturesMatcher> fittingMatcher(cv::Stitcher::Mode mode,
                                                           const PairSearch& search) {
  if (mode == cv::Stitcher::SCANS)
    return cv::makePtr<FittingMatcher<cv::detail::AffineBestOf2NearestMatcher>>(search);
  return cv::makePtr<FittingMatcher<cv::detail::BestOf2NearestMatcher>>(search);
}

}  // namespace detail

/// The ratio test in both directions, as in OpenCV, but by an exact search. Byte descriptors are
/// compared by Hamming distance unless they have SIFT's 128 columns.
inline cv::Ptr<cv::detail::FeaturesMatcher> makeStitchingMatcher(
    cv::Stitcher::Mode mode = cv::Stitcher::PANORAMA, float ratio = 0.7F) {
  return detail::fittingMatcher(mode, [ratio](const auto& first, const auto& second,
                                              std::vector<cv::DMatch>& matches) {
    const GpuMat query(first.descriptors);
    const GpuMat train(second.descriptors);
    const bool binary = query.depth() == CV_8U && query.cols != 128;
    const cv::Ptr<BFMatcher> matcher = BFMatcher::create(binary ? cv::NORM_HAMMING : cv::NORM_L2);
    std::vector<cv::DMatch> backward;
    matcher->ratioMatch(query, train, matches, ratio);
    matcher->ratioMatch(train, query, backward, ratio);
    std::vector<int> partners(query.rows, -1);
    for (const cv::DMatch& match : matches) partners[match.queryIdx] = match.trainIdx;
    for (const cv::DMatch& match : backward) {
      if (partners[match.trainIdx] != match.queryIdx)
        matches.emplace_back(match.trainIdx, match.queryIdx, match.distance);
    }
  });
}

/// Tensor matching, for scenes that repeat themselves.
inline cv::Ptr<cv::detail::FeaturesMatcher> makeStitchingMatcher(
    cv::Stitcher::Mode mode, const cv::Ptr<TensorMatcher>& matcher) {
  CV_Assert(matcher != nullptr);
  return detail::fittingMatcher(
      mode, [matcher](const auto& first, const auto& second, std::vector<cv::DMatch>& matches) {
        matcher->match(first.keypoints, first.descriptors, second.keypoints, second.descriptors,
                       matches);
      });
}

}  // namespace annex
