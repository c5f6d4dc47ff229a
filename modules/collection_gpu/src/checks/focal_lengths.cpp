// With the right focal lengths a pair's F is an essential matrix. So this finds the one focal
// length that suits most pairs, lets each image move to the value that suits its own pairs best,
// and believes the moves that explain those pairs far better.
#include <queue>
#include <tuple>
#include <utility>

#include <annex/detail/essential_misfit.hpp>

#include "checks/checks.hpp"

namespace annex::collection {
namespace {

// The focal lengths tried, in longer sides, go from 0.25 to 10 in steps of 3%.
constexpr int kFocalSteps = 125;
double focalLengthAt(int step) {
  static const std::vector<double> kValues = [] {
    std::vector<double> values(kFocalSteps);
    for (int i = 0; i < kFocalSteps; ++i) values[i] = 0.25 * std::pow(1.03, i);
    return values;
  }();
  return kValues[step];
}

struct Link {
  int other;  // a place in the group
  int inliers;
  detail::EssentialMisfit misfit;  // from this image to the other

  // From 0 to 1. Noise and lens distortion alone give a misfit of a few percent.
  double lossAt(int own, int others) const {
    constexpr double kScale = 0.04 * 0.04;
    const double squared = misfit.squaredAt(focalLengthAt(own), focalLengthAt(others));
    return squared < 1 ? squared / (squared + kScale) : 1;
  }
};

using Links = std::vector<Link>;

// The strongest few of each image.
std::vector<Links> linksWithin(const std::vector<int>& group, const Catalogue& catalogue,
                               const PairStore& pairs) {
  constexpr int kLeastInliers = 50;
  constexpr size_t kMostLinks = 16;
  std::unordered_map<int, int> places;
  for (const int image : group) places.emplace(image, places.size());
  std::vector<Links> links(group.size());
  for (const PairStore::Entry& pair : pairs.entries()) {
    if (pair.inliers < kLeastInliers || pair.fundamental == cv::Matx33f::zeros()) continue;
    const auto first = places.find(pair.images[0]);
    const auto second = places.find(pair.images[1]);
    if (first == places.end() || second == places.end()) continue;
    const cv::Size sizes[] = {catalogue.cameraOf(pair.images[0]).size,
                              catalogue.cameraOf(pair.images[1]).size};
    links[first->second].push_back(
        {second->second, pair.inliers, {pair.fundamental, sizes[0], sizes[1]}});
    links[second->second].push_back(
        {first->second, pair.inliers, {pair.fundamental.t(), sizes[1], sizes[0]}});
  }
  for (Links& own : links) {
    std::sort(own.begin(), own.end(), [](const Link& a, const Link& b) {
      return std::pair(a.inliers, a.other) > std::pair(b.inliers, b.other);
    });
    if (own.size() > kMostLinks) own.erase(own.begin() + kMostLinks, own.end());
  }
  return links;
}

template <typename Loss>
int bestStep(Loss lossAt) {
  std::vector<double> losses(kFocalSteps);
  for (int step = 0; step < kFocalSteps; ++step) losses[step] = lossAt(step);
  return static_cast<int>(std::min_element(losses.begin(), losses.end()) - losses.begin());
}

// A step for each image, of which most should be the `shared` one.
class Assignment {
 public:
  Assignment(const std::vector<Links>& links, int shared)
      : links_(links), shared_(shared), steps_(links.size(), shared) {}

  // Gives each image the step that its strongest pair with an earlier one asks for. This finds a
  // zoomed group whose members would each lose by moving alone.
  void followStrongestPairs() {
    std::vector<bool> isDone(links_.size());
    std::priority_queue<std::tuple<int, int, int>> next;  // inliers, an image, and its parent
    for (int root = 0; root < static_cast<int>(links_.size()); ++root) {
      for (next.emplace(0, root, root); !next.empty();) {
        const int image = std::get<1>(next.top());
        const int parent = std::get<2>(next.top());
        next.pop();
        if (isDone[image]) continue;
        isDone[image] = true;
        const int known = steps_[image] = steps_[parent];
        for (const Link& link : links_[image]) {
          next.emplace(link.inliers, link.other, image);
          if (link.other == parent && link.lossAt(known, known) > 0.5)
            steps_[image] = bestStep([&](int step) { return link.lossAt(step, known); });
        }
      }
    }
  }

  // Moves one image at a time.
  void descend() {
    constexpr int kRounds = 3;
    constexpr int kLeastSteps = 3;
    for (int round = 0, moves = 1; round < kRounds && moves > 0; ++round) {
      moves = 0;
      for (size_t i = 0; i < links_.size(); ++i) {
        const auto lossAt = [&](int step) { return lossOf(i, step); };
        const int best = lossAt(shared_) > priceOf(i) ? bestStep(lossAt) : shared_;
        const bool pays =
            std::abs(best - shared_) >= kLeastSteps && lossAt(shared_) - lossAt(best) > priceOf(i);
        const int next = pays ? best : shared_;
        moves += std::exchange(steps_[i], next) != next ? 1 : 0;
      }
    }
  }

  double cost() const {
    double sum = 0;
    for (size_t i = 0; i < links_.size(); ++i)
      sum += lossOf(i, steps_[i]) / 2 + (steps_[i] != shared_ ? priceOf(i) : 0);
    return sum;
  }

  // Whether it has moved, and that explains its pairs. Distortion can mimic a small change.
  bool differs(size_t image) const {
    const int moved = std::abs(steps_[image] - shared_);
    return moved > 0 && lossOf(image, steps_[image]) <
                            (moved < 8 ? 0.25 : 0.5) * static_cast<double>(links_[image].size());
  }

 private:
  double lossOf(size_t image, int step) const {
    double loss = 0;
    for (const Link& link : links_[image]) loss += link.lossAt(step, steps_[link.other]);
    return loss;
  }
  // How many more pairs a move must explain.
  double priceOf(size_t image) const {
    return std::max(1.2, 0.3 * static_cast<double>(links_[image].size()));
  }

  const std::vector<Links>& links_;
  int shared_;
  std::vector<int> steps_;
};

}  // namespace

std::vector<int> imagesOfOtherFocalLengths(const std::vector<int>& group,
                                           const Catalogue& catalogue, const PairStore& pairs) {
  if (group.size() < 2) return {};
  const std::vector<Links> links = linksWithin(group, catalogue, pairs);
  const int shared = bestStep([&](int step) {
    double loss = 0;
    for (const Links& own : links) {
      for (const Link& link : own) loss += link.lossAt(step, step);
    }
    return loss;
  });
  Assignment singly(links, shared);
  singly.descend();
  Assignment inGroups(links, shared);
  inGroups.followStrongestPairs();
  inGroups.descend();
  const Assignment& best = inGroups.cost() < singly.cost() ? inGroups : singly;
  std::vector<int> others;
  for (size_t i = 0; i < group.size(); ++i) {
    if (best.differs(i)) others.push_back(group[i]);
  }
  return 2 * others.size() > group.size() + 1 ? group : others;
}

}  // namespace annex::collection
