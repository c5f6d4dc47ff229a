// Points from their pixels, by one thread each.
#pragma once

#include <annex/detail/philox.hpp>

#include "pose/jobs.hpp"

namespace annex::geometry {

// The homogeneous point of cv::triangulatePoints: the unit vector X with the least |A X|, where A
// has two rows for each view. Gram and Schmidt give A = Q U, and with it the inverse of A^T A
// without the loss of digits that forming A^T A would cause. Squaring that inverse leaves only the
// wanted direction.
ANNEX_HD void triangulateLinearly(const Projection& first, const Projection& second,
                                  const double (&pixels)[4], double (&point)[4]) {
  double columns[4][4];
  double inverse[4][4] = {};  // of U, by columns
  double lengths[4];
  ANNEX_UNROLL
  for (int j = 0; j < 4; ++j) {
    double (&column)[4] = columns[j];
    ANNEX_UNROLL
    for (int i = 0; i < 4; ++i) {
      const double* p = i < 2 ? first.at : second.at;
      column[i] = pixels[i] * p[8 + j] - p[i % 2 * 4 + j];
    }
    inverse[j][j] = 1;
    const auto dotWith = [&](const double (&v)[4]) {
      return column[0] * v[0] + column[1] * v[1] + column[2] * v[2] + column[3] * v[3];
    };
    ANNEX_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (k >= j) continue;
      const double share = dotWith(columns[k]) * lengths[k];
      ANNEX_UNROLL
      for (int i = 0; i < 4; ++i) {
        column[i] -= share * columns[k][i];
        if (i <= k) inverse[j][i] -= share * inverse[k][i];
      }
    }
    lengths[j] = 1 / (dotWith(column) + 1e-60);  // the inverse of the square
  }
  double power[4][4];
  const auto setPower = [&](const double (&factor)[4][4], const double (&weights)[4]) {
    double trace = 0;
    ANNEX_UNROLL
    for (int i = 0; i < 16; ++i) {
      if (i % 4 > i / 4) continue;
      double sum = 0;
      ANNEX_UNROLL
      for (int k = 0; k < 4; ++k) sum += factor[k][i / 4] * weights[k] * factor[k][i % 4];
      power[i / 4][i % 4] = power[i % 4][i / 4] = sum;
      trace += i % 4 == i / 4 ? sum : 0;
    }
    return trace;
  };
  double trace = setPower(inverse, lengths);
  // After scaling to a trace of 1, the square's trace falls short of 1 by about twice the second
  // eigenvalue.
  for (int step = 0; step < 24; ++step) {
    const double scale = 1 / trace;
    ANNEX_UNROLL
    for (int i = 0; i < 16; ++i) inverse[i / 4][i % 4] = power[i / 4][i % 4] * scale;
    trace = setPower(inverse, {1, 1, 1, 1});
    if (!(trace < 1 - 1e-7)) break;
  }
  double largest = -1;
  ANNEX_UNROLL
  for (int j = 0; j < 4; ++j) {
    ANNEX_UNROLL
    for (int i = 0; i < 4; ++i) point[i] = j == 0 || power[j][j] > largest ? power[j][i] : point[i];
    largest = greater(largest, power[j][j]);
  }
  const double scale =
      (point[3] < 0 ? -1 : 1) / std::sqrt(point[0] * point[0] + point[1] * point[1] +
                                          point[2] * point[2] + point[3] * point[3]);
  ANNEX_UNROLL
  for (double& value : point) value *= scale;
}

ANNEX_HD void triangulatePair(const PointPairJob& job, int i) {
  double point[4];
  triangulateLinearly(job.first, job.second,
                      {job.firstPixels(i, 0), job.firstPixels(i, 1), job.secondPixels(i, 0),
                       job.secondPixels(i, 1)},
                      point);
  ANNEX_UNROLL
  for (int axis = 0; axis < 4; ++axis) job.points.set(i, axis, point[axis]);
}

ANNEX_HD void prepareViewpoint(const TrackJob& job, int image) {
  const PoseRow& pose = job.poses(image, 0);
  const Mat3<double> rotation = detail::Quaternion<double>::ofVector(pose.turn).matrix();
  job.viewpoints[image] = {rotation, rotation.transposed() * pose.shift * -1.0};
}

// RANSAC over pairs of a track's observations, and then Gauss-Newton steps on the inliers' errors
// in pixels.
class TrackTriangulator {
 public:
  ANNEX_HD TrackTriangulator(const TrackJob& job, int track)
      : job_(job), track_(track), first_(job.starts(track, 0)), count_(job.lengthOf(track)) {}

  ANNEX_HD void run() const {
    Vec3<double> point = search();
    for (int step = 0; step < 3; ++step) {
      const Vec3<double> move = stepFrom(point);
      if (dot(move, move) < HUGE_VAL) point = point + move;
    }
    // The ray that is farthest from any one is an end of the bundle, or nearly so.
    Vec3<double> end{};
    double cosine = 1;
    for (int sweep = 0; sweep < 2; ++sweep) {
      Vec3<double> from = end;
      for (int i = 0; i < count_; ++i) {
        if (!(squaredError(point, i) <= 1)) continue;
        const Vec3<double> ray = unit(point - viewOf(i).centre);
        if (dot(from, from) == 0) from = ray;
        if (dot(from, ray) < cosine) end = ray;
        cosine = lesser(cosine, dot(from, ray));
      }
    }
    const bool isFound = cosine < job_.largestCosine;
    for (int i = 0; i < count_; ++i)
      job_.mask(first_ + i, 0) = isFound && squaredError(point, i) <= 1 ? 1 : 0;
    job_.points(track_, 0) = isFound ? point : Vec3<double>{NAN, NAN, NAN};
  }

 private:
  ANNEX_HD int imageOf(int i) const { return job_.images(first_ + i, 0); }
  ANNEX_HD bool hasImage(int i) const { return imageOf(i) >= 0 && imageOf(i) < job_.poses.rows; }
  ANNEX_HD const Viewpoint& viewOf(int i) const { return job_.viewpoints[imageOf(i)]; }

  // The residual in pixels, times the depth, and then the depth.
  ANNEX_HD Vec3<double> missOf(const Vec3<double>& point, int i) const {
    const double* k = job_.cameraOf(imageOf(i)).at;
    const Vec3<double> place = viewOf(i).rotation * (point - viewOf(i).centre);
    return {k[0] * place.x + (k[2] - job_.pixels(first_ + i, 0)) * place.z,
            k[4] * place.y + (k[5] - job_.pixels(first_ + i, 1)) * place.z, place.z};
  }

  // In squared thresholds. It is NaN or above 1 for an outlier.
  ANNEX_HD float squaredError(const Vec3<double>& point, int i) const {
    if (!hasImage(i) || !job_.cameraOf(imageOf(i)).isKnown()) return NAN;
    const Vec3<double> miss = missOf(point, i);
    const double reach = miss.z * job_.threshold;
    return miss.z > 0 ? static_cast<float>((miss.x * miss.x + miss.y * miss.y) / (reach * reach))
                      : NAN;
  }

  ANNEX_HD Vec3<double> rayOf(int i) const {
    const double* k = job_.cameraOf(imageOf(i)).at;
    return viewOf(i).rotation.transposed() *
           Vec3<double>{(job_.pixels(first_ + i, 0) - k[2]) / k[0],
                        (job_.pixels(first_ + i, 1) - k[5]) / k[4], 1};
  }

  // Between the nearest points of two rays, so that it is seen as far from the one as from the
  // other.
  ANNEX_HD Vec3<double> meetingOf(int i, int j) const {
    const Vec3<double> a = rayOf(i);
    const Vec3<double> b = rayOf(j);
    const Vec3<double> baseline = viewOf(j).centre - viewOf(i).centre;
    const Vec3<double> normal = cross(a, b);
    const double first = dot(cross(baseline, b), normal) / dot(normal, normal);
    const double second = dot(cross(baseline, a), normal) / dot(normal, normal);
    return viewOf(i).centre + (a * second + (baseline + b * second)) * (first / (first + second));
  }

  ANNEX_HD Vec3<double> search() const {
    constexpr int kMostSamples = 45;  // all pairs of ten
    const int64_t pairs = int64_t{count_} * (count_ - 1) / 2;
    Vec3<double> best{NAN, NAN, NAN};
    float bestScore = 0;
    int bestInliers = 0;
    // Neighbours in a track are often near each other, so the pairs start with its two ends.
    for (int sample = 0, i = 0, gap = count_ - 1; sample < lesser<int64_t>(pairs, kMostSamples);
         ++sample) {
      if (sample > 0 && pairs > kMostSamples) {
        const detail::Draw draw = detail::philox({{static_cast<uint32_t>(sample), 0, 0, 0}}, 0, 2);
        i = draw.below(0, count_);
        gap = 1 + draw.below(1, count_ - 1);
      } else if (sample > 0 && ++i + gap >= count_) {
        i = 0;
        --gap;
      }
      const auto j = static_cast<int>((int64_t{i} + gap) % count_);
      if (!hasImage(i) || !hasImage(j)) continue;
      const Vec3<double> point = meetingOf(i, j);
      float score = 0;
      int inliers = 0;
      for (int k = 0; k < count_; ++k) {
        const float error = squaredError(point, k);
        score += error <= 1 ? 2 - error : 0;
        inliers += error <= 1 ? 1 : 0;
      }
      if (score > bestScore) {
        best = point;
        bestScore = score;
        bestInliers = inliers;
      }
      if (bestInliers == count_ || (sample >= 8 && 4 * int64_t{bestInliers} >= 3 * int64_t{count_}))
        break;
    }
    return best;
  }

  ANNEX_HD Vec3<double> stepFrom(const Vec3<double>& point) const {
    NormalEquations<double, 3> equations;
    for (int i = 0; i < count_; ++i) {
      const float error = squaredError(point, i);
      if (!(error <= 1)) continue;
      const double* k = job_.cameraOf(imageOf(i)).at;
      const Mat3<double>& rotation = viewOf(i).rotation;
      const Vec3<double> miss = missOf(point, i);
      const double inverse = 1 / miss.z;
      const Vec3<double> place = rotation * (point - viewOf(i).centre) * inverse;
      const Vec3<double> byX = (rotation.row(0) - rotation.row(2) * place.x) * k[0];
      const Vec3<double> byY = (rotation.row(1) - rotation.row(2) * place.y) * k[4];
      const double weight = inverse * inverse * detail::gemanMcClureShare(error, 4.0F);
      equations.add({byX.x, byX.y, byX.z}, miss.x, weight);
      equations.add({byY.x, byY.y, byY.z}, miss.y, weight);
    }
    double step[3];
    equations.solve(step);
    return {step[0], step[1], step[2]};
  }

  const TrackJob& job_;
  int track_;
  int first_;
  int count_;
};

}  // namespace annex::geometry
