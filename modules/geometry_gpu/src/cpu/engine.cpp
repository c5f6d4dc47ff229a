// The CPU back end: a thread per pair.
#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>

#include "fit.hpp"
#include "models/transfer.hpp"
#include "verdict.hpp"

namespace annex::geometry {
namespace {

template <typename Model>
void fitPair(const FitJob& job, int pair) {
  Workspace space;
  Fitter<Model>(job, pair, space).run();
}

#ifdef __x86_64__
// The same operations in the same order, and so the same result.
template <typename Model>
[[gnu::target("avx2"), gnu::flatten]] void fitPairWithAvx2(const FitJob& job, int pair) {
  fitPair<Model>(job, pair);
}
#endif

template <typename Model>
void fitAll(const FitJob& job) {
  auto* fit = fitPair<Model>;
#ifdef __x86_64__
  if (detail::cpuHas(detail::InstructionSet::Avx2)) fit = fitPairWithAvx2<Model>;
#endif
  detail::parallelFor(job.batch.pairs.rows, [&](int pair) { fit(job, pair); });
}

}  // namespace

void runOnCpu(const FitJob& job) {
  if (job.kind == Kind::Homography) fitAll<Homography>(job);
  if (job.kind == Kind::Affine) fitAll<Affine>(job);
  if (job.kind == Kind::Similarity) fitAll<Similarity>(job);
  if (job.kind == Kind::Fundamental) fitAll<Fundamental>(job);
  if (job.kind == Kind::Essential) fitAll<Essential>(job);
}

void runOnCpu(const VerdictJob& job) {
  detail::parallelFor(job.batch.pairs.rows, [&](int pair) { ModelSelector(job, pair).run(); });
}

}  // namespace annex::geometry
