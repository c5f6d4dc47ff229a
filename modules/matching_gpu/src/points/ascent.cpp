#include "points/ascent.hpp"

#include <algorithm>
#include <complex>
#include <numeric>

#include <opencv2/core.hpp>

#include <annex/detail/parallel_for.hpp>

#include "points/shapes.hpp"

namespace annex::tensor {
namespace {

using Assignment = std::vector<int>;
using Place = std::complex<float>;

// The affinities that one sweep over all starts may compute, and the same for the placements.
constexpr double kMostWork = 1e8;
constexpr int kMostStarts = 64;
constexpr int kMostSweeps = 20;

std::vector<Place> placesOf(const std::vector<Point>& points, bool mirrored) {
  std::vector<Place> places;
  places.reserve(points.size());
  for (const Point& point : points) places.emplace_back(point.x, mirrored ? -point.y : point.y);
  return places;
}

// Of the side from each point to each other. It is NaN if they coincide.
cv::Mat_<float> directionsOf(const std::vector<Place>& places) {
  const auto count = static_cast<int>(places.size());
  cv::Mat_<float> directions(count, count);
  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < count; ++b)
      directions(a, b) = places[a] == places[b] ? NAN : std::arg(places[b] - places[a]);
  }
  return directions;
}

class Ascent {
 public:
  Ascent(const PointProblem& problem, bool mirrored)
      : reference_(placesOf(problem.reference, mirrored)),
        query_(placesOf(problem.query, false)),
        from_(directionsOf(reference_)),
        to_(directionsOf(query_)),
        perPoint_(problem.trianglesPerPoint) {
    const PointSet set{problem.reference.data(), rows()};
    for (int a = 0; a < rows(); ++a) {
      for (int i = 0; i < perPoint_; ++i) {
        const int pair = shuffled(i, set.pairsPerPoint(), mixed(a, problem.seed));
        const uint32_t triangle = set.withPair(a, pair, false);
        triangles_.emplace_back(triangle == set.absent() ? Corners::pack(a, a, a) : triangle);
      }
    }
  }

  // Each pair of query points, as the image of a long reference side, places the whole set. The
  // placements that leave its points nearest to query points come first.
  std::vector<Assignment> starts() const {
    const double cells = 1.0 * rows() * cols();
    const auto anchors =
        static_cast<int>(std::min<double>(rows(), kMostWork / (cells * cols() * cols())));
    std::vector<std::pair<float, Assignment>> found;
    for (int a = 0; a < anchors; ++a) {
      const auto nearer = [&](Place p, Place q) {
        return std::norm(p - reference_[a]) < std::norm(q - reference_[a]);
      };
      const Place side =
          *std::max_element(reference_.begin(), reference_.end(), nearer) - reference_[a];
      for (const Place first : query_) {
        for (const Place second : query_) {
          if (first != second)
            found.push_back(place(reference_[a], first, (second - first) / side));
        }
      }
    }
    std::sort(found.begin(), found.end());
    const auto wanted =
        static_cast<size_t>(std::min<double>(kMostStarts, kMostWork / (cells * perPoint_)));
    std::vector<Assignment> best;
    for (size_t i = 0; i < found.size() && best.size() < wanted; ++i) {
      if (std::find(best.begin(), best.end(), found[i].second) == best.end())
        best.push_back(found[i].second);
    }
    return best;
  }

  // Gives each point in turn its best partner, by exchange if that is taken, until none changes.
  PointResult climb(Assignment partners) const {
    for (int sweep = 0, changes = 1; sweep < kMostSweeps && changes > 0; ++sweep) {
      changes = 0;
      for (int a = 0; a < rows(); ++a) changes += improve(partners, a) ? 1 : 0;
    }
    std::vector<float> supports(rows());
    for (int a = 0; a < rows(); ++a) supports[a] = supportOf(partners, a);
    return {partners, supports};
  }

 private:
  int rows() const { return static_cast<int>(reference_.size()); }
  int cols() const { return static_cast<int>(query_.size()); }

  // The squared distances, in the reference's units, to the nearest query points that are free.
  std::pair<float, Assignment> place(Place origin, Place image, Place factor) const {
    std::pair<float, Assignment> result{0, {}};
    std::vector<uint8_t> isTaken(cols());
    for (const Place point : reference_) {
      const Place moved = image + factor * (point - origin);
      std::pair<float, int> nearest{HUGE_VALF, 0};
      for (int j = 0; j < cols(); ++j) {
        if (isTaken[j] == 0) nearest = std::min(nearest, {std::norm(query_[j] - moved), j});
      }
      isTaken[nearest.second] = 1;
      result.first += nearest.first / std::norm(factor);
      result.second.push_back(nearest.second);
    }
    return result;
  }

  // As measureSupports(). A triangle keeps its shape if its three sides turn alike.
  float supportOf(const Assignment& partners, int a) const {
    const auto turnOf = [&](int p, int q) { return to_(partners[p], partners[q]) - from_(p, q); };
    const auto squared = [](float angle) {
      const float wrapped = angle - 2 * kPi * static_cast<float>(cvRound(angle / (2 * kPi)));
      return wrapped * wrapped;
    };
    float sum = 0;
    for (int i = 0; i < perPoint_; ++i) {
      const Corners& at = triangles_[a * perPoint_ + i];
      const float ab = turnOf(a, at.b);
      const float bc = turnOf(at.b, at.c);
      const float ca = turnOf(at.c, a);
      const float distance = (squared(ab - bc) + squared(bc - ca) + squared(ca - ab)) /
                             (kSupportWidth * kSupportWidth);
      if (distance < 20) sum += std::exp(-distance);
    }
    return sum / static_cast<float>(perPoint_);
  }

  bool improve(Assignment& partners, int a) const {
    const int own = partners[a];
    const float before = supportOf(partners, a);
    std::pair<float, int> best{before, own};
    for (int j = 0; j < cols(); ++j) {
      partners[a] = j;
      best = std::max(best, {supportOf(partners, a), j},
                      [](auto p, auto q) { return p.first < q.first; });
    }
    partners[a] = own;
    if (best.second == own) return false;
    const auto holder = std::find(partners.begin(), partners.end(), best.second);
    if (holder == partners.end()) {
      partners[a] = best.second;
      return true;
    }
    const auto b = static_cast<int>(holder - partners.begin());
    const float both = before + supportOf(partners, b);
    std::swap(partners[a], partners[b]);
    if (supportOf(partners, a) + supportOf(partners, b) > both) return true;
    std::swap(partners[a], partners[b]);
    return false;
  }

  std::vector<Place> reference_;
  std::vector<Place> query_;
  cv::Mat_<float> from_;
  cv::Mat_<float> to_;
  int perPoint_;
  std::vector<Corners> triangles_;
};

}  // namespace

PointResult ascend(const PointProblem& problem, const std::vector<int>& partners) {
  std::vector<PointResult> results;
  for (int mirrored = 0; mirrored <= (problem.mirror ? 1 : 0); ++mirrored) {
    const Ascent ascent(problem, mirrored != 0);
    std::vector<Assignment> starts = ascent.starts();
    starts.insert(starts.begin(), partners);
    const size_t first = results.size();
    results.resize(first + starts.size());
    detail::parallelFor(static_cast<int>(starts.size()),
                        [&](int i) { results[first + i] = ascent.climb(starts[i]); });
  }
  const auto total = [](const PointResult& result) {
    return std::accumulate(result.supports.begin(), result.supports.end(), 0.0);
  };
  return *std::max_element(results.begin(), results.end(),
                           [&](const auto& a, const auto& b) { return total(a) < total(b); });
}

}  // namespace annex::tensor
