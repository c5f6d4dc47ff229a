// BFMatcher's ratio tests, of one pair and of many.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "gpu_features.hpp"
#include "matcher/pairs.hpp"
#include "matcher/search.hpp"

namespace annex {
namespace {

using match::checkedRatio;
using match::SetOnDevice;
using MatchLists = std::vector<std::vector<cv::DMatch>>;

MatchOptions mutualIf(bool crossCheck, MatchOptions options) {
  options.mutual = options.mutual || crossCheck;
  return options;
}

std::vector<SetOnDevice> setsOf(const std::vector<GpuFeatures>& features) {
  std::vector<SetOnDevice> sets(features.size());
  for (size_t i = 0; i < sets.size(); ++i) {
    if (!features[i].count.empty()) sift::requireWellFormed(features[i]);
    sets[i] = {features[i].descriptors, features[i].count, features[i].keypoints};
  }
  return sets;
}

GpuFeatures withoutCount(const GpuMat& descriptors, const GpuMat& points = {}) {
  GpuFeatures features;
  features.descriptors = descriptors;
  features.keypoints = points;
  return features;
}

std::vector<GpuFeatures> featuresOf(const std::vector<GpuMat>& descriptors) {
  std::vector<GpuFeatures> features;
  features.reserve(descriptors.size());
  for (const GpuMat& set : descriptors) features.push_back(withoutCount(set));
  return features;
}

// The host's lists are in the order of their queries.
void downloadByQuery(const GpuMatches& found, MatchLists& lists, Stream& stream) {
  found.download(lists, stream);
  detail::parallelFor(static_cast<int>(lists.size()), [&](int i) {
    std::sort(lists[i].begin(), lists[i].end(),
              [](const cv::DMatch& a, const cv::DMatch& b) { return a.queryIdx < b.queryIdx; });
  });
}

// The train set comes first, so that imgIdx is 0.
std::vector<cv::DMatch> matchOnePair(const BFMatcher& matcher, const GpuFeatures& query,
                                     const GpuFeatures& train, const MatchGuide* guide,
                                     const MatchOptions& options, Stream& stream) {
  match::requireAlike(query.descriptors, train.descriptors, "query", "train");
  GpuMatches found;
  const std::vector<GpuFeatures> sets{train, query};
  guide != nullptr ? matcher.guidedMatchPairsAsync(sets, {{1, 0}}, *guide, found, options, stream)
                   : matcher.ratioMatchPairsAsync(sets, {{1, 0}}, found, options, stream);
  MatchLists lists;
  downloadByQuery(found, lists, stream);
  return std::move(lists[0]);
}

}  // namespace

// The search of one pair takes a mask and has the least overhead. That of a list of pairs has the
// quicker backward search.
void BFMatcher::ratioMatch(cv::InputArray query, cv::InputArray train,
                           std::vector<cv::DMatch>& matches, const MatchOptions& options,
                           cv::InputArray mask, Stream& stream) const {
  if (mask.empty() && (options.mutual || options.ratioBothWays)) {
    matches =
        matchOnePair(*this, withoutCount(detail::acquireInput(query, stream, "BFMatcher: query")),
                     withoutCount(detail::acquireInput(train, stream, "BFMatcher: train")), nullptr,
                     options, stream);
    return;
  }
  detail::require(!options.ratioBothWays, "BFMatcher: a mask cannot go with ratioBothWays");
  detail::requireRange("BFMatcher", "maxDistance", options.maxDistance, 0, HUGE_VAL);
  GpuMat table;
  match::Search(normType, query, train, mask, stream)
      .findNearest(1, checkedRatio(options.ratio), crossCheck || options.mutual, table);
  convert(table, matches, stream);
  const auto isFar = [&](const cv::DMatch& match) { return match.distance > options.maxDistance; };
  matches.erase(std::remove_if(matches.begin(), matches.end(), isFar), matches.end());
}

void BFMatcher::guidedMatch(const std::vector<cv::KeyPoint>& queryKeypoints, cv::InputArray query,
                            const std::vector<cv::KeyPoint>& trainKeypoints, cv::InputArray train,
                            const MatchGuide& guide, std::vector<cv::DMatch>& matches,
                            const MatchOptions& options, Stream& stream) const {
  const auto setOf = [&](const std::vector<cv::KeyPoint>& keypoints, cv::InputArray descriptors) {
    std::vector<cv::Point2f> points;
    cv::KeyPoint::convert(keypoints, points);
    return withoutCount(detail::acquireInput(descriptors, stream, "BFMatcher: descriptors"),
                        GpuMat(detail::columnOf(points), stream));
  };
  matches = matchOnePair(*this, setOf(queryKeypoints, query), setOf(trainKeypoints, train), &guide,
                         options, stream);
}

void BFMatcher::ratioMatchPairs(const std::vector<cv::Mat>& descriptors,
                                const std::vector<cv::Vec2i>& pairs, MatchLists& matches,
                                const MatchOptions& options, Stream& stream) const {
  match::requireIndices(pairs, descriptors.size());
  std::vector<GpuMat> sets(descriptors.size());
  for (const cv::Vec2i& pair : pairs) {
    for (const int i : pair.val) {
      if (sets[i].empty())
        sets[i] = detail::acquireInput(descriptors[i], stream, "BFMatcher: descriptors");
    }
  }
  ratioMatchPairs(sets, pairs, matches, options, stream);
}

// In batches, since the device's list has room for a match for every query.
void BFMatcher::ratioMatchPairs(const std::vector<GpuMat>& descriptors,
                                const std::vector<cv::Vec2i>& pairs, MatchLists& matches,
                                const MatchOptions& options, Stream& stream) const {
  constexpr int64_t kQueriesPerBatch = 1 << 23;
  match::requireIndices(pairs, descriptors.size());
  checkedRatio(options.ratio);
  const std::vector<GpuFeatures> sets = featuresOf(descriptors);
  MatchLists all;
  for (auto first = pairs.begin(), end = first; first != pairs.end(); first = end) {
    for (int64_t queries = 0; end != pairs.end() && queries < kQueriesPerBatch; ++end)
      queries += descriptors[(*end)[0]].rows;
    GpuMatches found;
    ratioMatchPairsAsync(sets, {first, end}, found, options, stream);
    MatchLists lists;
    downloadByQuery(found, lists, stream);
    std::move(lists.begin(), lists.end(), std::back_inserter(all));
  }
  matches = std::move(all);
}

void BFMatcher::ratioMatchPairsAsync(const std::vector<GpuMat>& descriptors,
                                     const std::vector<cv::Vec2i>& pairs, GpuMatches& matches,
                                     const MatchOptions& options, Stream& stream) const {
  ratioMatchPairsAsync(featuresOf(descriptors), pairs, matches, options, stream);
}

void BFMatcher::ratioMatchPairsAsync(const std::vector<GpuFeatures>& features,
                                     const std::vector<cv::Vec2i>& pairs, GpuMatches& matches,
                                     const MatchOptions& options, Stream& stream) const {
  match::matchPairs(normType, setsOf(features), pairs, nullptr, mutualIf(crossCheck, options),
                    matches, stream);
}

void BFMatcher::guidedMatchPairsAsync(const std::vector<GpuFeatures>& features,
                                      const std::vector<cv::Vec2i>& pairs, const MatchGuide& guide,
                                      GpuMatches& matches, const MatchOptions& options,
                                      Stream& stream) const {
  match::matchPairs(normType, setsOf(features), pairs, &guide, mutualIf(crossCheck, options),
                    matches, stream);
}

void BFMatcher::ratioMatchAsync(cv::InputArray query, cv::InputArray train, cv::OutputArray table,
                                float ratio, cv::InputArray mask, Stream& stream) const {
  match::Search(normType, query, train, mask, stream)
      .findNearest(1, checkedRatio(ratio), crossCheck, table);
}

void BFMatcher::ratioMatchAsync(const GpuFeatures& query, const GpuFeatures& train,
                                cv::OutputArray table, float ratio, Stream& stream) const {
  match::Search(normType, query, train, stream)
      .findNearest(1, checkedRatio(ratio), crossCheck, table);
}

}  // namespace annex
