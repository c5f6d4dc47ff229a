// Solves the reduced system without forming it, preconditioned by the diagonal blocks of S.
// types.hpp has the notation.
#pragma once

#include "blocks.hpp"
#include "linearization.hpp"

namespace annex::bundle {

struct Recurrence {
  double product;  // of the residual and the preconditioned residual
  double gain;     // twice what the step so far lowers the quadratic model by
  double length;   // the factor for the next update of a vector
  int iterations;
  int isDone;
};

struct Iterates {
  int groups;
  const int* groupStarts;
  const int* groupOf;  // for each unknown
  double* blocks;      // the diagonal block of each image
  double* factors;     // a row of D for each unknown: the factor of its group's block
  double* inverses;    // the same for the block's inverse, by columns
  double* residual;
  double* preconditioned;
  double* direction;
  double* product;
  Recurrence* recurrence;
};

// A shared camera's block is taken as the sum over its images, without what joins those.
template <int D, typename Exec>
void makePreconditioner(const Exec& exec, const Arrays& a, State state, const Iterates& it) {
  sumBlocks<D>(exec, a, state, {a.images, a.imageStarts, nullptr, it.blocks});
  exec.forEachTeam(
      a.unknowns, ANNEX_TASK(Team team, int unknown) {
        const int first = it.groupStarts[it.groupOf[unknown]];
        for (int col = team.rank(); col <= unknown - first; col += team.size()) {
          double sum = first + col == unknown ? a.diagonal[unknown] : 0;
          for (int k = a.memberStarts[unknown]; k < a.memberStarts[unknown + 1]; ++k) {
            const int own = a.members[k];
            for (int other = 0; other < D; ++other)
              sum += a.ofLocal[own - own % D + other] == first + col
                         ? it.blocks[detail::offsetOf(own, D) + other]
                         : 0;
          }
          it.factors[detail::offsetOf(unknown, D) + col] = sum;
        }
      });
  exec.forEach(
      it.groups, ANNEX_TASK(int group) {
        const int first = it.groupStarts[group];
        const int order = it.groupStarts[group + 1] - first;
        const auto at = [&](int row, int col) -> double& {
          return it.factors[detail::offsetOf(first + row, D) + col];
        };
        detail::factorCholesky(detail::OneThread(), order, at, [&](int k, double pivot) {
          return detail::greater(pivot, a.diagonal[first + k]);
        });
        detail::invertLower(order, at);
        for (int row = 0; row < order; ++row) {
          for (int col = 0; col < order; ++col) {
            double sum = 0;
            for (int k = detail::greater(row, col); k < order; ++k) sum += at(k, row) * at(k, col);
            it.inverses[detail::offsetOf(col, a.unknowns) + first + row] = sum;
          }
        }
      });
}

// Sets the local sums to S times the direction, without the diagonal.
template <int D, typename Exec>
void multiplyDirection(const Exec& exec, const Arrays& a, State state, const Iterates& it) {
  const int* isDone = &it.recurrence->isDone;
  spreadToObservations<D>(exec, a, state, it.direction, isDone);
  exec.forEach(
      a.points, ANNEX_TASK(int point) {
        if (*isDone != 0) return;
        const Vec3<float> sum = sumOfTerms(a, point);
        a.pointSums[point] = {sum.x, sum.y, sum.z, 0};
      });
  exec.forEachTeam(
      a.chunks, ANNEX_TASK(Team team, int index) {
        if (*isDone != 0) return;
        const Chunk chunk = a.chunkList[index];
        const Viewpoint view(state.images[chunk.image]);
        float local[D];
        loadLocal(a, chunk.image, it.direction, local);
        float sums[D] = {};
        for (int i = chunk.first + team.rank(); i < chunk.end; i += team.size()) {
          const Jacobian<D> jacobian(view, a.rays[i]);
          jacobian.addTransposedTimes(
              lessPointsShare(jacobian.times(local), a.rows[i], a.pointSums[a.pointOf[i]]), sums);
        }
        detail::addUp(team, sums);
        if (team.rank() > 0) return;
        ANNEX_UNROLL
        for (int k = 0; k < D; ++k) a.chunkSums[detail::offsetOf(index, D) + k] = sums[k];
      });
  sumChunks<D, 1>(exec, a, isDone);
}

// Preconditions the residual, and sets the next direction.
template <typename Exec>
void turnDirection(const Exec& exec, const Arrays& a, const Iterates& it) {
  detail::sumAll<double, 1>(
      exec, a.unknowns,
      ANNEX_TASK(int i, double* product) {
        const int first = it.groupStarts[it.groupOf[i]];
        double sum = 0;
        for (int k = first; k < it.groupStarts[it.groupOf[i] + 1]; ++k)
          sum += it.inverses[detail::offsetOf(k - first, a.unknowns) + i] * it.residual[k];
        it.preconditioned[i] = sum;
        product[0] += sum * it.residual[i];
      },
      ANNEX_TASK(const double* product) {
        Recurrence& now = *it.recurrence;
        now.length = now.iterations > 0 ? product[0] / now.product : 0;
        now.product = product[0];
      });
  exec.forEach(
      a.unknowns, ANNEX_TASK(int i) {
        it.direction[i] = it.preconditioned[i] + it.recurrence->length * it.direction[i];
      });
}

// The stopping rule is Nash and Sofer's, on the value of the quadratic model.
template <typename Exec>
void moveAlongDirection(const Exec& exec, const Arrays& a, const Iterates& it, Forcing forcing) {
  exec.forEachTeam(
      a.unknowns - a.firstShared, ANNEX_TASK(Team team, int shared) {
        const int i = a.firstShared + shared;
        double sum = 0;
        for (int k = a.memberStarts[i] + team.rank(); k < a.memberStarts[i + 1]; k += team.size())
          sum += a.localSums[a.members[k]];
        sum = team.sum(sum);
        if (team.rank() == 0) it.product[i] = sum;
      });
  detail::sumAll<double, 1>(
      exec, a.unknowns,
      ANNEX_TASK(int i, double* curvature) {
        it.product[i] = (i < a.firstShared ? a.localSums[a.members[i]] : it.product[i]) +
                        a.diagonal[i] * it.direction[i];
        curvature[0] += it.product[i] * it.direction[i];
      },
      ANNEX_TASK(const double* curvature) {
        Recurrence& now = *it.recurrence;
        now.length = now.isDone == 0 && curvature[0] > 0 ? now.product / curvature[0] : 0;
        if (now.isDone != 0) return;
        const double gain = now.length * now.product;
        now.gain += gain;
        const double left = ++now.iterations * gain;
        now.isDone =
            left > forcing.share * now.gain && (now.iterations < 8 || left > 2 * forcing.negligible)
                ? 0
                : 1;
      });
  exec.forEach(
      a.unknowns, ANNEX_TASK(int i) {
        const double length = it.recurrence->length;
        if (length == 0) return;
        a.step[i] += length * it.direction[i];
        it.residual[i] -= length * it.product[i];
      });
}

// Returns the number of iterations.
template <int D, typename Exec>
int solveIteratively(const Exec& exec, const Arrays& a, State state, const Iterates& it,
                     Forcing forcing, const Array<Recurrence>& recurrence) {
  constexpr int kMostIterations = 1000;
  // The host asks only now and then whether the device is done. Until it does, the large kernels
  // return at once.
  const int perQuestion = exec.context.isCuda() ? 4 : 1;
  makePreconditioner<D>(exec, a, state, it);
  exec.forEach(
      a.unknowns, ANNEX_TASK(int i) {
        a.step[i] = it.direction[i] = 0;
        it.residual[i] = a.rhs[i];
        if (i == 0) *it.recurrence = {};
      });
  for (int iteration = 1; iteration <= kMostIterations; ++iteration) {
    turnDirection(exec, a, it);
    multiplyDirection<D>(exec, a, state, it);
    moveAlongDirection(exec, a, it, forcing);
    if (iteration % perQuestion == 0 && recurrence.back().isDone != 0) return iteration;
  }
  return kMostIterations;
}

}  // namespace annex::bundle
