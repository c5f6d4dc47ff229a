// Rotation averaging. Two sides of a building that look alike give links that agree with each
// other, but each is weak beside the true links of its triangles (Manam and Govindu, 2024). So the
// strong links decide the rotations first, and then every link that agrees with those has its say.
#include <annex/detail/math/loss.hpp>

#include "disjoint_sets.hpp"
#include "graph_system.hpp"
#include "stages.hpp"

namespace annex::sfm {
namespace {

constexpr double kMostLoopError = 7 * kDegree;
constexpr double kMostLinkError = 7 * kDegree;
constexpr double kStrong = 0.75;

class RotationAverage {
 public:
  RotationAverage(const Capture& capture, const std::vector<RelativePose>& relative)
      : capture_(capture),
        relative_(relative),
        linksOf_(capture.imageCount()),
        turns_(capture.imageCount(), Turn{1, {}}) {
    for (int i = 0; i < countOf(relative); ++i) {
      if (relative[i].inliers == 0) continue;
      links_.push_back(i);
      for (const int image : {capture.links[i].first, capture.links[i].second})
        linksOf_[image].emplace_back(capture.links[i].otherThan(image), i);
    }
    for (auto& own : linksOf_) std::sort(own.begin(), own.end());
  }

  std::vector<int> run(Scene& scene) {
    std::vector<double> scores(relative_.size());
    parallelFor(countOf(links_), [&](int i) { scores[links_[i]] = scoreOf(links_[i]); });
    std::vector<int> ranked = links_;
    std::stable_sort(ranked.begin(), ranked.end(),
                     [&](int a, int b) { return scores[a] > scores[b]; });
    std::vector<int> strong = spanningForestOf(ranked, scene.groupOf);
    turnAlong(strong);
    for (const int link : links_) {
      if (scores[link] >= kStrong) strong.push_back(link);
    }
    std::sort(strong.begin(), strong.end());
    strong.erase(std::unique(strong.begin(), strong.end()), strong.end());
    refine(strong, 10,
           [](double angle, int /*iteration*/) { return 1 / std::max(angle, 0.5 * kDegree); });
    refine(links_, 12, [](double angle, int iteration) {
      const double scale = std::max(15 * std::pow(0.75, iteration), 3.0) * kDegree;
      return std::pow(detail::gemanMcClureShare(angle * angle, 1 / (scale * scale)), 2);
    });

    std::vector<int> agreeing;
    std::copy_if(links_.begin(), links_.end(), std::back_inserter(agreeing),
                 [&](int link) { return angleOf(missOf(link)) < kMostLinkError; });
    spanningForestOf(agreeing, scene.groupOf);
    for (int image = 0; image < capture_.imageCount(); ++image) {
      scene.poses[image] = {turns_[image].matrix(), {}};
      scene.reasons[image] =
          capture_.linksOf[image].empty() ? Reason::NoMatches : Reason::NoRelativePose;
    }
    return agreeing;
  }

 private:
  Turn turnFrom(int image, int link) const {
    return capture_.links[link].first == image ? relative_[link].turn
                                               : relative_[link].turn.inverse();
  }
  // In the world's frame.
  Turn missOf(int link) const {
    return turns_[capture_.links[link].second].inverse() * relative_[link].turn *
           turns_[capture_.links[link].first];
  }

  // The mean over the link's triangles of its inliers, as a share of the most there. If it is its
  // own rotation that keeps most of them from closing, the score falls.
  double scoreOf(int link) const {
    const int a = capture_.links[link].first;
    const int b = capture_.links[link].second;
    const double own = relative_[link].inliers;
    double shares = 0;
    double weights = 0;
    double closed = 0;
    int triangles = 0;
    auto toB = linksOf_[b].begin();
    for (const auto& [third, toA] : linksOf_[a]) {
      while (toB != linksOf_[b].end() && toB->first < third) ++toB;
      if (toB == linksOf_[b].end() || toB->first != third) continue;
      const auto [fewer, more] =
          std::minmax(relative_[toA].inliers, relative_[toB->second].inliers);
      shares += own / std::max<double>(own, more);
      weights += fewer;
      closed += angleOf(turnFrom(third, toA) * turnFrom(b, toB->second) * relative_[link].turn) <
                        kMostLoopError
                    ? fewer
                    : 0;
      ++triangles;
    }
    if (triangles == 0) return 0.5 * own / (own + 100);
    return shares / triangles * std::min(0.1 + 1.5 * closed / weights, 1.0);
  }

  // Takes the earlier links first, and names each image's group.
  std::vector<int> spanningForestOf(const std::vector<int>& links,
                                    std::vector<int>& groupOf) const {
    DisjointSets sets(turns_.size());
    std::vector<int> forest;
    std::fill(groupOf.begin(), groupOf.end(), -1);
    for (const int link : links) {
      const int a = sets.rootOf(capture_.links[link].first);
      const int b = sets.rootOf(capture_.links[link].second);
      if (a == b) continue;
      sets.attach(std::max(a, b), std::min(a, b));
      forest.push_back(link);
    }
    for (const int link : forest)
      groupOf[capture_.links[link].first] = groupOf[capture_.links[link].second] =
          sets.rootOf(capture_.links[link].first);
    return forest;
  }

  std::vector<std::vector<int>> byImage(const std::vector<int>& links) const {
    std::vector<std::vector<int>> own(turns_.size());
    for (const int link : links) {
      for (const int image : {capture_.links[link].first, capture_.links[link].second})
        own[image].push_back(link);
    }
    return own;
  }

  void turnAlong(const std::vector<int>& forest) {
    const std::vector<std::vector<int>> own = byImage(forest);
    std::vector<char> isSet(turns_.size());
    for (int root = 0; root < countOf(turns_); ++root) {
      for (std::vector<int> waiting{root}; !waiting.empty();) {
        const int image = waiting.back();
        waiting.pop_back();
        isSet[image] = 1;
        for (const int link : own[image]) {
          const int other = capture_.links[link].otherThan(image);
          if (isSet[other] != 0) continue;
          turns_[other] = (turnFrom(image, link) * turns_[image]).normalized();
          waiting.push_back(other);
        }
      }
    }
  }

  // Reweighted least squares in small turns of the world's frame, whose matrix is a graph's
  // Laplacian.
  template <typename WeightOf>
  void refine(const std::vector<int>& links, int iterations, WeightOf weightOf) {
    const std::vector<std::vector<int>> own = byImage(links);
    std::vector<std::vector<int>> columns(own.size());
    for (int image = 0; image < countOf(own); ++image) {
      columns[image] = {image};
      for (const int link : own[image])
        columns[image].push_back(capture_.links[link].otherThan(image));
    }
    GraphSystem<double> system(columns);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      std::vector<Vector> pulls(own.size(), Vector{});
      parallelFor(countOf(own), [&](int image) {
        double* row = &system.blocks[system.starts[image]];
        row[0] = 0;
        for (size_t k = 0; k < own[image].size(); ++k) {
          const int link = own[image][k];
          const Vector miss = missOf(link).vector();
          const double weight =
              std::sqrt(relative_[link].inliers) * weightOf(lengthOf(miss), iteration);
          row[0] += weight * (1 + 1e-9);
          row[k + 1] = -weight;
          pulls[image] =
              pulls[image] + miss * (capture_.links[link].second == image ? weight : -weight);
        }
      });
      const std::vector<Vector> steps = system.solve(std::move(pulls), 1e-2, 500);
      for (size_t image = 0; image < steps.size(); ++image)
        turns_[image] = (turns_[image] * Turn::ofVector(steps[image])).normalized();
    }
  }

  const Capture& capture_;
  const std::vector<RelativePose>& relative_;
  std::vector<int> links_;                                 // that have a pose
  std::vector<std::vector<std::pair<int, int>>> linksOf_;  // the other image, and the link
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<int> findRotations(Scene& scene, const std::vector<RelativePose>& relative) {
  return RotationAverage(*scene.capture, relative).run(scene);
}

}  // namespace annex::sfm
