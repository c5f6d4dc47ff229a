// The geometry that all tensors for point sets start from.
//
// The reference set is the smaller point set, and the query set is the other. A triangle is three
// reference points, and is sampled at random. A triple is three query points, and all triples are
// listed. The shape of either is its inner angles, as a point in a plane.
#pragma once

#include <cmath>

#include "entries.hpp"
#include "grid.hpp"
#include "points/engine.hpp"

namespace annex::tensor {

// Three point indices of ten bits each, packed so that sorting orders them by the first point.
struct Corners {
  ANNEX_HD explicit Corners(uint32_t packed)
      : a(static_cast<int>(packed >> 20)),
        b(static_cast<int>(packed >> 10 & 1023)),
        c(static_cast<int>(packed & 1023)) {}
  ANNEX_HD static uint32_t pack(int first, int second, int third) {
    return first << 20 | second << 10 | third;
  }
  int a, b, c;
};

struct PointSet {
  const Point* points;
  int size;

  // The packed value that stands for a triangle or triple of which two points coincide, and for
  // padding.
  ANNEX_HD uint32_t absent() const { return Corners::pack(size, size, size); }

  ANNEX_HD float turn(int a, int b, int c) const {
    return cross(points[b] - points[a], points[c] - points[a]);
  }

  // Packs the corners in the order that turns left, or right if `mirrored`.
  ANNEX_HD uint32_t oriented(int a, int b, int c, bool mirrored) const {
    const auto same = [&](int i, int j) {
      return points[i].x == points[j].x && points[i].y == points[j].y;
    };
    if (same(a, b) || same(a, c) || same(b, c)) return absent();
    return (turn(a, b, c) < 0) != mirrored ? Corners::pack(a, c, b) : Corners::pack(a, b, c);
  }

  // The three inner angles sum to pi, so they lie in a plane. This returns orthonormal coordinates
  // in that plane. absent() gets a position far from every real shape.
  ANNEX_HD Point shape(uint32_t packed) const {
    if (packed == absent()) return {2.22F, -2.56F};
    const Corners at(packed);
    const Point ab = points[at.b] - points[at.a];
    const Point ac = points[at.c] - points[at.a];
    const float area = fabsf(cross(ab, ac));
    const float a = atan2f(area, dot(ab, ac));
    const float b = atan2f(area, dot(ab, points[at.b] - points[at.c]));
    return {(a - b) * 0.70710678F, (3 * (a + b) - 2 * kPi) * 0.40824829F};
  }

  ANNEX_HD int pairsPerPoint() const { return (size - 1) * (size - 2) / 2; }

  // The triangle of point `a` and pair number `pair` of the other points. To number the pairs, the
  // other points are put in a ring, and each is paired with the point 1, 2, ... steps further on.
  ANNEX_HD uint32_t withPair(int a, int pair, bool mirrored) const {
    const int others = size - 1;
    const int b = pair % others;
    const int c = (b + pair / others + 1) % others;
    return oriented(a, b < a ? b : b + 1, c < a ? c : c + 1, mirrored);
  }
};

// Element `index` of a random permutation of 0 .. count - 1. It is a Feistel network with cycle
// walking: the network is applied again until the result is in range.
ANNEX_HD int shuffled(int index, int count, uint32_t key) {
  int half = 1;
  while (1 << 2 * half < count) ++half;
  const uint32_t mask = (1U << half) - 1;
  auto value = static_cast<uint32_t>(index);
  do {
    for (uint32_t round = 0; round < 4; ++round) {
      value = (value & mask) << half | ((value >> half ^ mixed(value & mask, key + round)) & mask);
    }
  } while (value >= static_cast<uint32_t>(count));
  return static_cast<int>(value);
}

constexpr Point kShapesLow{-2.23F, -2.57F};
constexpr Point kShapesHigh{2.23F, 1.29F};
constexpr int kStencilCells = 21;

// A grid over shapes, with cells so large that the 21-cell stencil covers about `neighbours` of
// `count` shapes. A margin of two cells keeps the stencil inside the grid.
inline Grid shapeGrid(int neighbours, int count) {
  constexpr double kShapesArea = 8.55;
  constexpr int kMaxCells = 1 << 20;
  const double cells =
      lesser<double>(static_cast<double>(kStencilCells) * count / neighbours, kMaxCells);
  const auto step = static_cast<float>(std::sqrt(kShapesArea / cells));
  return {{kShapesLow.x - 2 * step, kShapesLow.y - 2 * step},
          {step, step},
          static_cast<int>((kShapesHigh.x - kShapesLow.x) / step) + 5,
          static_cast<int>((kShapesHigh.y - kShapesLow.y) / step) + 5};
}

// What every kind of tensor starts from.
struct Shapes {
  Array<Point> points;
  PointSet reference;
  PointSet query;
  int perPoint;
  Indices triangles;  // perPoint for each reference point in turn

  int count() const { return static_cast<int>(triangles.size()); }
  int stride() const { return query.size + 1; }  // of X
};

template <typename Exec>
Shapes drawTriangles(const Exec& exec, const PointProblem& problem) {
  std::vector<Point> both = problem.reference;
  both.insert(both.end(), problem.query.begin(), problem.query.end());
  const Array<Point> points(exec.context, both);
  const PointSet reference{points.data(), static_cast<int>(problem.reference.size())};
  const PointSet query{points.data() + reference.size, static_cast<int>(problem.query.size())};
  const int perPoint = problem.trianglesPerPoint;
  const uint32_t seed = problem.seed;
  const auto draw = ANNEX_TASK(int i) {
    const int anchor = i / perPoint;
    return reference.withPair(
        anchor, shuffled(i % perPoint, reference.pairsPerPoint(), mixed(anchor, seed)), false);
  };
  return {points, reference, query, perPoint,
          tabulate<uint32_t>(exec, reference.size * perPoint, draw)};
}

template <typename Exec>
Indices listTriples(const Exec& exec, const PointSet& query, int count) {
  const int perPoint = count / query.size;
  return tabulate<uint32_t>(
      exec, count, ANNEX_TASK(int i) {
        const int pair = i % perPoint;
        return query.withPair(i / perPoint, pair % query.pairsPerPoint(),
                              pair >= query.pairsPerPoint());
      });
}

// A link from a shape to a similar one: that shape's id, and the affinity of the two.
struct alignas(8) Link {
  uint32_t id;
  float weight;
};

// Links each of `count` shapes to its k nearest in `index`, with weights exp(-d^2 / mean d^2).
// A shape whose x is NaN gets weights of 0.
template <typename Exec, typename ShapeOf>
Array<Link> linkNearest(const Exec& exec, const GridIndex& index, int count, int k,
                        ShapeOf shapeOf) {
  Array<Link> links(exec.context, static_cast<size_t>(count) * k);
  const Array<float> means(exec.context, count + 1);
  Link* link = links.data();
  float* mean = means.data();
  const GridView view = index.view();
  exec.forEachTeam(
      count, ANNEX_TASK(Team team, int i) {
        Link* mine = link + static_cast<size_t>(i) * k;
        const Point shape = shapeOf(i);
        float sum = 0;
        if (std::isnan(shape.x)) {
          for (int slot = team.rank(); slot < k; slot += team.size())
            mine[slot] = {view.ids[0], INFINITY};
          sum = -1;
        } else {
          view.forNearest(team, shape, k, [&](int slot, uint32_t id, float squared) {
            mine[slot] = {id, squared};
            sum += squared;
          });
        }
        sum = team.sum(sum);
        if (team.rank() == 0) mean[i] = sum / static_cast<float>(k);
      });
  exec.once(ANNEX_TASK(WholeGroup group) {
    const float sum = group.sum(count, [&](int i) { return greater(mean[i], 0.0F); });
    const float present = group.sum(count, [&](int i) { return mean[i] < 0 ? 0.0F : 1.0F; });
    group.forEach(1, [&](int /*i*/) { mean[count] = sum / greater(present, 1.0F) + 1e-12F; });
  });
  exec.forEach(
      count * k, ANNEX_TASK(int i) { link[i].weight = expf(-link[i].weight / mean[count]); });
  return links;
}

// The shape of a triangle by its number; NaN if it is absent.
struct TriangleShape {
  explicit TriangleShape(const Shapes& shapes)
      : reference(shapes.reference), triangles(shapes.triangles.data()) {}
  ANNEX_HD Point operator()(uint32_t i) const {
    return triangles[i] == reference.absent() ? Point{NAN, NAN} : reference.shape(triangles[i]);
  }
  PointSet reference;
  const uint32_t* triangles;
};

struct TripleShape {
  ANNEX_HD Point operator()(uint32_t triple) const { return query.shape(triple); }
  PointSet query;
};

template <typename Exec>
GridIndex indexTriples(const Exec& exec, const Shapes& shapes, const PointProblem& problem) {
  return indexPoints(exec, shapeGrid(problem.neighbours, problem.triples),
                     listTriples(exec, shapes.query, problem.triples), TripleShape{shapes.query});
}

}  // namespace annex::tensor
