// The affinity tensors by their definitions, as lists of entries, in doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include <Eigen/Core>
#include <opencv2/core.hpp>

namespace annex::reference {

struct Triangle {
  std::array<int, 3> corners;
  Eigen::Vector2d shape;
};
using Triangles = std::vector<Triangle>;

struct Entry {
  std::array<int, 3> reference;
  std::array<int, 3> query;
  double weight;
};
using Entries = std::vector<Entry>;

// All ordered triples that turn left, or all if `mirror`. The angles come from the law of cosines.
inline Triangles allTriangles(const std::vector<cv::Point2f>& points, bool mirror) {
  const int n = static_cast<int>(points.size());
  const auto side = [&](int from, int to) {
    return cv::Point2d(points[to]) - cv::Point2d(points[from]);
  };
  const auto angle = [&](int at, int p, int q) {
    return std::acos(side(at, p).dot(side(at, q)) / cv::norm(side(at, p)) / cv::norm(side(at, q)));
  };
  Triangles triangles;
  for (int index = 0; index < n * n * n; ++index) {
    const int a = index / (n * n);
    const int b = index / n % n;
    const int c = index % n;
    if (a == b || a == c || b == c || (!mirror && side(a, b).cross(side(a, c)) < 0)) continue;
    const Eigen::Vector3d angles(angle(a, b, c), angle(b, c, a), angle(c, a, b));
    triangles.push_back({{a, b, c},
                         {angles.dot(Eigen::Vector3d(1, -1, 0).normalized()),
                          angles.dot(Eigen::Vector3d(1, 1, -2).normalized())}});
  }
  return triangles;
}

// Each entry adds to the cells of its first `corners` pairs of points.
inline Eigen::MatrixXd scatter(const Entries& entries, const Eigen::MatrixXd& x, int corners) {
  Eigen::MatrixXd y = Eigen::MatrixXd::Zero(x.rows(), x.cols());
  for (const Entry& e : entries) {
    const auto at = [&](int corner) { return x(e.reference[corner % 3], e.query[corner % 3]); };
    for (int i = 0; i < corners; ++i)
      y(e.reference[i], e.query[i]) += e.weight * at(i + 1) * at(i + 2);
  }
  return y;
}

using Links = std::vector<std::pair<double, size_t>>;  // a weight and a target

// For each source, its k nearest targets with weights exp(-d^2 / mean d^2).
inline std::vector<Links> linkNearest(const Triangles& sources, const Triangles& targets,
                                      size_t k) {
  std::vector<Links> all;
  double mean = 0;
  for (const Triangle& source : sources) {
    Links links;
    for (size_t i = 0; i < targets.size(); ++i)
      links.emplace_back((targets[i].shape - source.shape).squaredNorm(), i);
    std::sort(links.begin(), links.end());
    links.resize(k);
    for (const auto& link : links) mean += link.first / static_cast<double>(k * sources.size());
    all.push_back(links);
  }
  for (Links& links : all) {
    for (auto& link : links) link.first = std::exp(-link.first / mean);
  }
  return all;
}

inline Entries exactEntries(const Triangles& triangles, const Triangles& triples, size_t k) {
  const std::vector<Links> links = linkNearest(triangles, triples, k);
  Entries entries;
  for (size_t i = 0; i < triangles.size(); ++i) {
    for (const auto& [weight, to] : links[i])
      entries.push_back({triangles[i].corners, triples[to].corners, weight});
  }
  return entries;
}

// The cells of the grid that has a corner at (-2.23, -2.57), each with its members.
struct Bins {
  Bins(const Triangles& shapes, size_t k, size_t triples)
      : step(std::sqrt(8.55 * static_cast<double>(k) / (21 * static_cast<double>(triples)))) {
    for (const Triangle& triangle : shapes) {
      const Eigen::Vector2d cell = ((triangle.shape - corner) / step).array().floor();
      members[{cell.x(), cell.y()}].push_back(triangle);
    }
  }
  Eigen::Vector2d corner{-2.23, -2.57};
  double step;
  std::map<std::pair<double, double>, Triangles> members;
};

inline Entries referenceBinnedEntries(const Triangles& triangles, const Triangles& triples,
                                      size_t k) {
  const Bins bins(triangles, k, triples.size());
  Triangles centres;
  for (const auto& [cell, members] : bins.members) {
    centres.push_back(
        {{}, bins.corner + bins.step * Eigen::Vector2d(cell.first + 0.5, cell.second + 0.5)});
  }
  const std::vector<Links> lists = linkNearest(centres, triples, k);
  Entries entries;
  auto list = lists.begin();
  for (const auto& [cell, members] : bins.members) {
    for (const Triangle& triangle : members) {
      for (const auto& [weight, to] : *list)
        entries.push_back({triangle.corners, triples[to].corners, weight});
    }
    ++list;
  }
  return entries;
}

inline Entries stencilEntries(const Bins& triangles, const Bins& triples) {
  Entries entries;
  for (const auto& [u, own] : triangles.members) {
    for (const auto& [v, near] : triples.members) {
      const double squared = Eigen::Vector2d(u.first - v.first, u.second - v.second).squaredNorm();
      if (squared > 5) continue;
      for (const Triangle& triangle : own) {
        for (const Triangle& triple : near)
          entries.push_back({triangle.corners, triple.corners, std::exp(-squared / 2.56)});
      }
    }
  }
  return entries;
}

inline Bins cappedByContribution(const Bins& triangles, Bins triples, const Eigen::MatrixXd& x) {
  std::map<std::array<int, 3>, double> gains;
  for (const Entry& e : stencilEntries(triangles, triples)) {
    gains[e.query] += e.weight * x(e.reference[0], e.query[0]) * x(e.reference[1], e.query[1]) *
                      x(e.reference[2], e.query[2]);
  }
  std::vector<size_t> sizes;
  sizes.reserve(triples.members.size());
  for (const auto& cell : triples.members) sizes.push_back(cell.second.size());
  std::sort(sizes.begin(), sizes.end());
  for (auto& [cell, members] : triples.members) {
    std::sort(members.begin(), members.end(), [&](const Triangle& a, const Triangle& b) {
      return gains[a.corners] > gains[b.corners];
    });
    members.erase(
        members.begin() + static_cast<ptrdiff_t>(std::min(members.size(), sizes[sizes.size() / 2])),
        members.end());
  }
  return triples;
}

inline Entries clusterEntries(const Triangles& triangles, Triangles triples, size_t k) {
  const auto sortAlong = [&](int axis, size_t first, size_t count) {
    std::sort(triples.data() + first, triples.data() + std::min(first + count, triples.size()),
              [&](const Triangle& a, const Triangle& b) { return a.shape[axis] < b.shape[axis]; });
  };
  const double count = std::ceil(static_cast<double>(triples.size()) / 32);
  const auto strip = static_cast<size_t>(32 * std::ceil(count / std::ceil(std::sqrt(count))));
  sortAlong(0, 0, triples.size());
  for (size_t first = 0; first < triples.size(); first += strip) sortAlong(1, first, strip);

  std::vector<Triangles> clusters(static_cast<size_t>(count));
  for (size_t i = 0; i < triples.size(); ++i) clusters[i / 32].push_back(triples[i]);
  Triangles centroids;
  for (const Triangles& cluster : clusters) {
    centroids.push_back({{}, Eigen::Vector2d::Zero()});
    for (const Triangle& triple : cluster)
      centroids.back().shape += triple.shape / static_cast<double>(cluster.size());
  }
  const std::vector<Links> links = linkNearest(triangles, centroids, (k + 31) / 32);
  Entries entries;
  for (size_t i = 0; i < triangles.size(); ++i) {
    for (const auto& [weight, to] : links[i]) {
      for (const Triangle& triple : clusters[to])
        entries.push_back({triangles[i].corners, triple.corners, weight});
    }
  }
  return entries;
}

}  // namespace annex::reference
