// The passes over observations and points that every iteration makes. types.hpp has the notation.
#pragma once

#include <annex/detail/math/cholesky.hpp>
#include <annex/detail/math/loss.hpp>

#include "jacobians.hpp"
#include "structure.hpp"

namespace annex::bundle {

ANNEX_HD double axisOf(const Vec3<double>& v, int axis) {
  return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}

// Whether an observation can take part. BAL's problems count points behind a camera too.
ANNEX_HD bool isInView(const Vec3<double>& place, CameraModel model) {
  constexpr double kWidestRay = 1e3;
  return kWidestRay * (model == CameraModel::Bal ? std::abs(place.z) : place.z) >
         std::abs(place.x) + std::abs(place.y);
}

// Sets the rays, the residuals, Jp and the cost. The first call also decides which observations are
// ignored.
template <typename Exec>
void linearizeAt(const Exec& exec, const Arrays& a, State state, bool isFirst) {
  detail::sumAll<double, 2>(
      exec, a.observations + (a.priors != nullptr ? a.images : 0),
      ANNEX_TASK(int i, double* sums) {
        if (i >= a.observations) {
          const Prior& prior = a.priors[i - a.observations];
          const Vec3<double> miss = state.images[i - a.observations].centre - prior.position;
          sums[0] += dot({miss.x * miss.x, miss.y * miss.y, miss.z * miss.z}, prior.weights);
          return;
        }
        const ImageState& image = state.images[a.imageOf[i]];
        const Vec3<double> place = image.rotation * (state.points[a.pointOf[i]] - image.centre);
        if (isFirst && !isInView(place, image.lens.model)) a.pixels[i].x = NAN;
        const Float2 pixel = a.pixels[i];
        if (std::isnan(pixel.x)) {
          a.rays[i] = {};
          a.residuals[i] = {};
          a.rows[i] = {};
          sums[1] += 1;
          return;
        }
        const detail::Vec2<double> seen = image.lens.project(place);
        const double dx = seen.x - pixel.x;
        const double dy = seen.y - pixel.y;
        detail::Weighed<double> loss{dx * dx + dy * dy, 1};
        if (a.loss == LossKind::Huber) loss = detail::huber(loss.cost, a.squaredLossScale);
        if (a.loss == LossKind::Cauchy) loss = detail::cauchy(loss.cost, a.squaredLossScale);
        sums[0] += loss.cost;
        const double inverse = 1 / place.z;
        const Ray ray{static_cast<float>(place.x * inverse), static_cast<float>(place.y * inverse),
                      static_cast<float>(inverse), sqrtf(static_cast<float>(loss.weight))};
        a.rays[i] = ray;
        a.residuals[i] = {ray.weight * static_cast<float>(dx), ray.weight * static_cast<float>(dy)};
        a.rows[i] = Jacobian<9>(Viewpoint(image), ray).byPoint();
      },
      ANNEX_TASK(const double* sums) {
        a.outcome->cost = sums[0] / 2;
        a.outcome->ignored = sums[1];
      });
}

ANNEX_HD Vec3<double> timesLower(const double (&m)[6], const Vec3<double>& v) {
  return {m[0] * v.x, m[1] * v.x + m[2] * v.y, m[3] * v.x + m[4] * v.y + m[5] * v.z};
}

ANNEX_HD PointFactor factorOfPoint(const Arrays& a, int point, double damping) {
  PointFactor factor{};
  if (a.isHeld != nullptr && a.isHeld[point] != 0) return factor;
  double (&m)[6] = factor.inverse;
  Vec3<double> gradient{};
  const auto add = [&](const Vec3<double>& row, double residual) {
    m[0] += row.x * row.x;
    m[1] += row.y * row.x;
    m[2] += row.y * row.y;
    m[3] += row.z * row.x;
    m[4] += row.z * row.y;
    m[5] += row.z * row.z;
    gradient = gradient + row * residual;
  };
  for (uint32_t k = a.trackStarts[point]; k < a.trackStarts[point + 1]; ++k) {
    const PointRows rows = a.rows[a.tracks[k]];
    const Float2 residual = a.residuals[a.tracks[k]];
    add(rows.first.as<double>(), residual.x);
    add(rows.second.as<double>(), residual.y);
  }
  // An axis along which all rays run has no curvature of its own to be damped by.
  const double least = 1e-4 * (m[0] + m[2] + m[5]);
  const auto at = [&](int row, int col) -> double& { return m[row * (row + 1) / 2 + col]; };
  ANNEX_UNROLL
  for (int i = 0; i < 3; ++i) at(i, i) += damping * detail::greater(at(i, i), least);
  if (!(least < HUGE_VAL) || !detail::factorCholesky(detail::OneThread(), 3, at,
                                                     [](int /*k*/, double pivot) { return pivot; }))
    return {};
  detail::invertLower(3, at);
  factor.h = timesLower(m, gradient);
  return factor;
}

// Sets the points' factors, and starts the predicted gain with their part.
template <typename Exec>
void factorPoints(const Exec& exec, const Arrays& a, double damping) {
  detail::sumAll<double, 1>(
      exec, a.points,
      ANNEX_TASK(int point, double* gain) {
        const PointFactor factor = a.factors[point] = factorOfPoint(a, point, damping);
        const Vec3<float> h = factor.h.as<float>();
        a.pointSums[point] = {h.x, h.y, h.z, 0};
        gain[0] += dot(factor.h, factor.h) / 2;
      },
      ANNEX_TASK(const double* gain) {
        a.outcome->predictedGain = gain[0];
        a.outcome->status = 0;
      });
}

// Adds up the N sums that each chunk has for each local unknown.
template <int D, int N, typename Exec>
void sumChunks(const Exec& exec, const Arrays& a, const int* isDone) {
  exec.forEach(
      a.images * D * N, ANNEX_TASK(int i) {
        if (isDone != nullptr && *isDone != 0) return;
        const int image = i / (D * N);
        double sum = 0;
        for (uint32_t chunk = a.chunkStarts[image]; chunk < a.chunkStarts[image + 1]; ++chunk)
          sum += a.chunkSums[size_t{chunk} * D * N + i % (D * N)];
        a.localSums[i % (D * N) / D * a.images * D + image * D + i % D] = sum;
      });
}

// Turns Jp into Q, and sets b and the diagonal.
template <int D, typename Exec>
void reduceToImages(const Exec& exec, const Arrays& a, State state, double damping) {
  exec.forEachTeam(
      a.chunks, ANNEX_TASK(Team team, int index) {
        const Chunk chunk = a.chunkList[index];
        const Viewpoint view(state.images[chunk.image]);
        float sums[2 * D] = {};
        for (int i = chunk.first + team.rank(); i < chunk.end; i += team.size()) {
          const uint32_t point = a.pointOf[i];
          const auto scaled = [&](const Vec3<float>& row) {
            return timesLower(a.factors[point].inverse, row.as<double>()).template as<float>();
          };
          const PointRows q{scaled(a.rows[i].first), scaled(a.rows[i].second)};
          a.rows[i] = q;
          const Jacobian<D> jacobian(view, a.rays[i]);
          jacobian.addTransposedTimes(lessPointsShare(a.residuals[i], q, a.pointSums[point]), sums);
          ANNEX_UNROLL
          for (int k = 0; k < D; ++k)
            sums[D + k] += jacobian.rows[0][k] * jacobian.rows[0][k] +
                           jacobian.rows[1][k] * jacobian.rows[1][k];
        }
        detail::addUp(team, sums);
        if (team.rank() > 0) return;
        ANNEX_UNROLL
        for (int k = 0; k < 2 * D; ++k) a.chunkSums[detail::offsetOf(index, 2 * D) + k] = sums[k];
      });
  sumChunks<D, 2>(exec, a, nullptr);
  exec.forEachTeam(
      a.unknowns, ANNEX_TASK(Team team, int unknown) {
        double sums[2] = {};
        for (int k = a.memberStarts[unknown] + team.rank(); k < a.memberStarts[unknown + 1];
             k += team.size()) {
          sums[0] += a.localSums[a.members[k]];
          sums[1] += a.localSums[a.images * D + a.members[k]];
        }
        detail::addUp(team, sums);
        if (team.rank() > 0) return;
        const int image = a.members[a.memberStarts[unknown]] / D;
        const int axis = a.members[a.memberStarts[unknown]] % D - 3;
        double weight = 0;
        if (a.priors != nullptr && axis >= 0 && axis < 3) {
          weight = axisOf(a.priors[image].weights, axis);
          sums[0] += weight * axisOf(state.images[image].centre - a.priors[image].position, axis);
        }
        a.rhs[unknown] = -sums[0];
        // Nothing observes an unknown without curvature, and any positive number keeps it where it
        // is.
        a.diagonal[unknown] = sums[1] + weight > 0 ? weight + damping * sums[1] : 1;
      });
}

template <int D>
ANNEX_HD void loadLocal(const Arrays& a, int image, const double* x, float (&local)[D]) {
  ANNEX_UNROLL
  for (int k = 0; k < D; ++k) {
    const int unknown = a.ofLocal[image * D + k];
    local[k] = unknown < 0 ? 0 : static_cast<float>(x[unknown]);
  }
}

// Sets each observation's Q^T Jc x.
template <int D, typename Exec>
void spreadToObservations(const Exec& exec, const Arrays& a, State state, const double* x,
                          const int* isDone) {
  exec.forEachTeam(
      a.chunks, ANNEX_TASK(Team team, int index) {
        if (isDone != nullptr && *isDone != 0) return;
        const Chunk chunk = a.chunkList[index];
        const Viewpoint view(state.images[chunk.image]);
        float local[D];
        loadLocal(a, chunk.image, x, local);
        for (int i = chunk.first + team.rank(); i < chunk.end; i += team.size()) {
          const Float2 moved = Jacobian<D>(view, a.rays[i]).times(local);
          const PointRows q = a.rows[i];
          const Vec3<float> term = q.first * moved.x + q.second * moved.y;
          a.terms[i] = {term.x, term.y, term.z, 0};
        }
      });
}

ANNEX_HD Vec3<float> sumOfTerms(const Arrays& a, int point) {
  Vec3<float> sum{};
  for (uint32_t k = a.trackStarts[point]; k < a.trackStarts[point + 1]; ++k) {
    const Float4 term = a.terms[a.tracks[k]];
    sum = sum + Vec3<float>{term.x, term.y, term.z};
  }
  return sum;
}

template <int D>
ANNEX_HD ImageState imageAfterStep(const Arrays& a, int index, ImageState image) {
  constexpr Columns kColumns = Columns::ofSize(D);
  const auto at = [&](int k) {
    return a.ofLocal[index * D + k] < 0 ? 0 : a.step[a.ofLocal[index * D + k]];
  };
  image.turn = (Quaternion<double>::ofVector({at(0), at(1), at(2)}) * image.turn).normalized();
  image.rotation = image.turn.matrix();
  image.centre = image.centre + Vec3<double>{at(3), at(4), at(5)};
  image.lens.focal.x += at(kPoseUnknowns);
  image.lens.focal.y += at(kPoseUnknowns + kColumns.focalLengths - 1);
  if constexpr (kColumns.centres > 0) {
    image.lens.centre.x += at(kPoseUnknowns + kColumns.focalLengths);
    image.lens.centre.y += at(kPoseUnknowns + kColumns.focalLengths + 1);
  }
  ANNEX_UNROLL
  for (int k = 0; k < kColumns.coefficients; ++k)
    image.lens.k[k] += at(D - kColumns.coefficients + k);
  return image;
}

// Makes the trial state from the images' step, and adds their part to the predicted gain.
template <int D, typename Exec>
void takeStep(const Exec& exec, const Arrays& a, State state, State trial) {
  spreadToObservations<D>(exec, a, state, a.step, nullptr);
  exec.forEach(
      a.points, ANNEX_TASK(int point) {
        const PointFactor& factor = a.factors[point];
        const double (&m)[6] = factor.inverse;
        const Vec3<double> v = factor.h + sumOfTerms(a, point).as<double>();
        Vec3<double> move{-m[0] * v.x - m[1] * v.y - m[3] * v.z, -m[2] * v.y - m[4] * v.z,
                          -m[5] * v.z};
        // A point with little parallax could jump through a camera, and the whole step would be
        // refused for it. So none goes more than half the way to its first one.
        if (a.trackStarts[point] < a.trackStarts[point + 1]) {
          const Vec3<double> ray =
              state.points[point] - state.images[a.imageOf[a.tracks[a.trackStarts[point]]]].centre;
          const double inward = -2 * dot(move, ray);
          if (inward > dot(ray, ray)) move = move * (dot(ray, ray) / inward);
        }
        trial.points[point] = state.points[point] + move;
      });
  exec.forEach(
      a.images, ANNEX_TASK(int image) {
        trial.images[image] = imageAfterStep<D>(a, image, state.images[image]);
      });
  exec.once(ANNEX_TASK(detail::WholeGroup group) {
    double gain = 0;
    group.forThreads(a.unknowns, [&](int i) { gain += a.rhs[i] * a.step[i] / 2; });
    gain = group.total(gain);
    if (group.leads()) a.outcome->predictedGain += gain;
  });
}

template <typename Exec>
void copyPoints(const Exec& exec, View<const double> from, View<double> to) {
  exec.forEach(
      from.rows, ANNEX_TASK(int i) {
        for (int axis = 0; axis < 3; ++axis) to(i, axis) = from(i, axis);
      });
}

template <typename Exec>
void writeErrors(const Exec& exec, const Arrays& a, State state, const uint32_t* original,
                 View<float> errors) {
  exec.forEach(
      a.observations, ANNEX_TASK(int i) {
        const ImageState& image = state.images[a.imageOf[i]];
        const detail::Vec2<double> seen =
            image.lens.project(image.rotation * (state.points[a.pointOf[i]] - image.centre));
        const float error = hypotf(static_cast<float>(seen.x - a.pixels[i].x),
                                   static_cast<float>(seen.y - a.pixels[i].y));
        errors(static_cast<int>(original[i]), 0) = std::isnan(error) ? INFINITY : error;
      });
}

}  // namespace annex::bundle
