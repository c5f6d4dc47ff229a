// The tensor for images. A cell of X is a candidate: a query keypoint paired with one of the train
// keypoints that have the nearest descriptors. An entry of the tensor is three candidates, one for
// each corner of a query triangle, that rotate all three sides by about the same angle.
#pragma once

#include <annex/detail/error.hpp>

#include "entries.hpp"
#include "grid.hpp"
#include "images/engine.hpp"

namespace annex::tensor {

constexpr int kTrianglesPerKeypoint = 48;

// A grid with about two points per cell, however long and thin their bounding box is.
inline Grid gridOver(const std::vector<Feature>& features) {
  Point low = features[0].at;
  Point high = low;
  for (const Feature& feature : features) {
    low = {lesser(low.x, feature.at.x), lesser(low.y, feature.at.y)};
    high = {greater(high.x, feature.at.x), greater(high.y, feature.at.y)};
  }
  const Point extent = high - low;
  const float cells = static_cast<float>(features.size()) / 2;
  const float step =
      greater(greater(sqrtf(extent.x * extent.y / cells), (extent.x + extent.y) / cells), 1.0F);
  return {low,
          {step, step},
          static_cast<int>(extent.x / step) + 1,
          static_cast<int>(extent.y / step) + 1};
}

// The other two corners of a keypoint's triangle; -1 if none was found.
struct alignas(8) OtherCorners {
  int b;
  int c;
};

// No side under 6 px and no angle under 15 degrees.
ANNEX_HD bool isWellShaped(Point a, Point b, Point c) {
  const float ab = squaredDistance(a, b);
  const float ac = squaredDistance(a, c);
  const float bc = squaredDistance(b, c);
  const float shortest = lesser(lesser(ab, ac), bc);
  if (shortest < 36) return false;
  // The smallest angle lies between the two longer sides.
  return fabsf(cross(b - a, c - a)) >= 0.258819F * sqrtf(ab / shortest) * sqrtf(ac) * sqrtf(bc);
}

// Draws random triangles for each keypoint. Those among its near neighbours tolerate distortion.
// Those across the image keep a region from matching the wrong repeat of a pattern.
template <typename Exec>
Array<OtherCorners> drawTriangles(const Exec& exec, const Array<Feature>& features,
                                  const Grid& grid, uint32_t seed) {
  constexpr int kNearTriangles = kTrianglesPerKeypoint * 7 / 10 + 1;
  constexpr int kAttempts = 32;
  const int count = static_cast<int>(features.size());
  const int near = lesser(33, count);  // the keypoint itself is among them
  const Feature* feature = features.data();
  const GridIndex index = indexPoints(
      exec, grid, countUp(exec, count), ANNEX_TASK(uint32_t i) { return feature[i].at; });
  const GridView view = index.view();
  const Indices neighbours(exec.context, static_cast<size_t>(count) * near);
  uint32_t* neighbour = neighbours.data();
  exec.forEachTeam(
      count, ANNEX_TASK(Team team, int i) {
        view.forNearest(team, feature[i].at, near, [&](int slot, uint32_t id, float /*squared*/) {
          neighbour[i * near + slot] = id;
        });
      });

  return tabulate<OtherCorners>(
      exec, count * kTrianglesPerKeypoint, ANNEX_TASK(int triangle) {
        const int a = triangle / kTrianglesPerKeypoint;
        const auto draw = [&](uint32_t turn) {
          const uint32_t random = mixed(mixed(triangle, seed), turn);
          return static_cast<int>(triangle % kTrianglesPerKeypoint < kNearTriangles
                                      ? neighbour[a * near + random % near]
                                      : random % count);
        };
        for (uint32_t attempt = 0; attempt < kAttempts; ++attempt) {
          const OtherCorners corners{draw(2 * attempt), draw(2 * attempt + 1)};
          if (isWellShaped(feature[a].at, feature[corners.b].at, feature[corners.c].at))
            return corners;
        }
        return OtherCorners{-1, -1};
      });
}

// A candidate's position in the train image, and the rotation and scaling from the query keypoint
// to the train keypoint as a complex number. That number is 0 if the candidate does not exist.
struct alignas(16) Candidate {
  Point at;
  Point change;
};

// One side of a query triangle.
struct Side {
  ANNEX_HD Side(Point from, Point to) : inverse(to - from) {
    const float squared = dot(inverse, inverse);
    shortest = 4 / squared;
    inverse = {inverse.x / squared, inverse.y / squared};
  }

  // The rotation and scaling of the side, as a complex number, if its ends go to these candidates.
  ANNEX_HD Point changeUnder(const Candidate& from, const Candidate& to) const {
    const Point image = to.at - from.at;
    return {dot(inverse, image), cross(inverse, image)};
  }

  // Whether the side's image is at least 2 px long, and its rotation and scaling agree with those
  // of both candidates within 45 degrees and a factor of 2.
  ANNEX_HD bool suits(const Candidate& from, const Candidate& to) const {
    const Point change = changeUnder(from, to);
    const float growth = dot(change, change);
    const auto agrees = [&](Point end) {
      return dot(end, change) > fabsf(cross(end, change)) && growth <= 4 * dot(end, end) &&
             4 * growth >= dot(end, end);
    };
    return agrees(from.change) && agrees(to.change) && growth >= shortest;
  }

  Point inverse;
  float shortest;
};

ANNEX_HD int lowestBit(unsigned bits) {
#ifdef __CUDA_ARCH__
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

// Finds the tensor's entries for one slot. A slot is one triangle together with one candidate of
// its first corner.
struct EntryFinder {
  // Bounds the memory on extremely repetitive images. The entries that are kept are those of the
  // candidates with the nearest descriptors.
  static constexpr uint32_t kMaxPerSlot = 32;

  // Consecutive tasks work on the same triangle, but consecutive slots belong to the same cell of
  // X, so that each cell's entries are contiguous.
  ANNEX_HD static int slotOf(int task) {
    const int triangle = task / kCandidates;
    const int cell = triangle / kTrianglesPerKeypoint * kCandidates + task % kCandidates;
    return cell * kTrianglesPerKeypoint + triangle % kTrianglesPerKeypoint;
  }

  // Returns the number of entries in the task's slot, and writes them unless `out` is null.
  ANNEX_HD uint32_t find(int task, Entry* out) const {
    constexpr float kWidth = 25 * kPi / 180;
    const OtherCorners corners = triangles[task / kCandidates];
    if (corners.b < 0) return 0;
    const int anchor = task / kCandidates / kTrianglesPerKeypoint;
    const Candidate a = candidates[anchor * kCandidates + task % kCandidates];
    const Side ab(features[anchor].at, features[corners.b].at);
    const Side ac(features[anchor].at, features[corners.c].at);
    const Side bc(features[corners.b].at, features[corners.c].at);
    const auto suitable = [&](const Side& side, int corner) {
      unsigned bits = 0;
      for (int i = 0; i < kCandidates; ++i)
        bits |= side.suits(a, candidates[corner * kCandidates + i]) ? 1U << i : 0;
      return bits;
    };
    const auto squaredTurn = [](Point from, Point to) {
      const float turn = atan2f(cross(from, to), dot(from, to));
      return turn * turn;
    };

    unsigned bs = suitable(ab, corners.b);
    const unsigned allCs = bs == 0 ? 0 : suitable(ac, corners.c);
    uint32_t count = 0;
    for (; bs != 0; bs &= bs - 1) {
      const uint32_t first = corners.b * kCandidates + lowestBit(bs);
      for (unsigned cs = allCs; cs != 0 && count < kMaxPerSlot; cs &= cs - 1) {
        const uint32_t second = corners.c * kCandidates + lowestBit(cs);
        const Candidate b = candidates[first];
        const Candidate c = candidates[second];
        if (!bc.suits(b, c)) continue;
        const Point u = ab.changeUnder(a, b);
        const Point v = ac.changeUnder(a, c);
        const Point w = bc.changeUnder(b, c);
        const float spread =
            (squaredTurn(u, v) + squaredTurn(u, w) + squaredTurn(v, w)) / (kWidth * kWidth);
        if (spread >= 4) continue;
        if (out != nullptr) out[count] = {first, second, expf(-spread)};
        ++count;
      }
    }
    return count;
  }

  const Feature* features;
  const Candidate* candidates;
  const OtherCorners* triangles;
};

// Counts each slot's entries if `entries` is null, and otherwise writes them. One kernel does both,
// so that the two passes round alike and agree on the counts.
template <typename Exec>
void visitSlots(const Exec& exec, const EntryFinder& finder, int slots, uint32_t* starts,
                Entry* entries) {
  exec.forEach(
      slots, ANNEX_TASK(int task) {
        uint32_t* start = starts + EntryFinder::slotOf(task);
        if (entries != nullptr && start[0] == start[1]) return;
        const uint32_t count = finder.find(task, entries == nullptr ? nullptr : entries + *start);
        if (entries != nullptr) return;
        *start = count;
        if (task == 0) starts[slots] = 0;
      });
}

struct ImageTensor {
  Indices starts;
  Array<Entry> entries;
};

template <typename Exec>
ImageTensor buildImageTensor(const Exec& exec, const Array<Feature>& query,
                             const Array<Candidate>& candidates,
                             const Array<OtherCorners>& triangles) {
  constexpr uint32_t kMaxEntries = 1U << 30;
  const int cells = static_cast<int>(candidates.size());
  const int slots = cells * kTrianglesPerKeypoint;
  const EntryFinder finder{query.data(), candidates.data(), triangles.data()};
  const Indices slotStarts(exec.context, slots + 1);
  visitSlots(exec, finder, slots, slotStarts.data(), nullptr);
  detail::exclusiveSum(exec.context, slotStarts);
  const uint32_t count = slotStarts.back();
  detail::require(count <= kMaxEntries, "TensorMatcher: the images give ", count,
                  " similar triangles but the limit is ", kMaxEntries, "; use fewer keypoints");
  const Array<Entry> entries(exec.context, count);
  visitSlots(exec, finder, slots, slotStarts.data(), entries.data());
  const uint32_t* slotStart = slotStarts.data();
  return {tabulate<uint32_t>(
              exec, cells + 1,
              ANNEX_TASK(int cell) { return slotStart[cell * kTrianglesPerKeypoint]; }),
          entries};
}

}  // namespace annex::tensor
