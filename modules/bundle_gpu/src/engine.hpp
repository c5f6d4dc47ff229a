// Owns the memory of one adjustment, and runs the passes of an iteration on either executor.
#pragma once

#include "conjugate_gradients.hpp"
#include "dense_system.hpp"

namespace annex::bundle {

template <int D, typename Exec>
class EngineOn final : public Engine {
 public:
  EngineOn(const Exec& exec, const Input& input)
      : exec_(exec),
        groupStarts_(input.unknowns.groupStarts),
        structure_(structureOf(exec, input)),
        outcome_(exec.context, std::vector<Outcome>(1)) {
    const Unknowns& unknowns = input.unknowns;
    Arrays& a = arrays_;
    a.images = static_cast<int>(input.images.size());
    a.points = input.points.rows;
    a.observations = input.observations.rows;
    a.chunks = static_cast<int>(structure_.chunks.size());
    a.unknowns = unknowns.count;
    a.firstShared = unknowns.firstShared;
    a.loss = input.loss;
    a.squaredLossScale = input.squaredLossScale;
    a.imageOf = structure_.imageOf.data();
    a.pointOf = structure_.pointOf.data();
    a.pixels = structure_.pixels.data();
    a.trackStarts = structure_.trackStarts.data();
    a.tracks = structure_.tracks.data();
    a.imageStarts = structure_.imageStarts.data();
    a.chunkStarts = structure_.chunkStarts.data();
    a.chunkList = structure_.chunks.data();
    a.isHeld = uploaded(input.heldPoints);
    a.priors = uploaded(input.priors);
    a.ofLocal = uploaded(unknowns.ofLocal);
    a.memberStarts = uploaded(unknowns.memberStarts);
    a.members = uploaded(unknowns.members);
    a.outcome = outcome_.data();
    allocate(a.observations, a.rays, a.residuals, a.rows, a.terms);
    allocate(a.points, a.factors, a.pointSums, state_.points, trial_.points);
    allocate(detail::offsetOf(a.chunks, 2 * D), a.chunkSums);
    allocate(detail::offsetOf(a.images, 2 * D), a.localSums);
    allocate(a.unknowns, a.diagonal, a.rhs, a.step);
    state_.images = (images_ = {exec.context, input.images}).data();
    trial_.images = (trialImages_ = {exec.context, input.images.size()}).data();
    copyPoints(exec_, input.points, pointsOf<double>(state_));
  }

  double countPairs() override { return countPairsOf(exec_, arrays_); }

  void useDenseSolver(DenseSolver solver, double iterations) override {
    solver_ = std::move(solver);
    iterationsToSwitch_ = iterations;
  }

  bool hasUsedDenseSolver() const override { return dense_.matrix.size() > 0; }

  Outcome linearize() override {
    linearizeAt(exec_, arrays_, state_, true);
    isLinearized_ = true;
    return outcome_.back();
  }

  Outcome tryStep(double damping, Forcing forcing) override {
    if (!isLinearized_) linearizeAt(exec_, arrays_, state_, false);
    factorPoints(exec_, arrays_, damping);
    reduceToImages<D>(exec_, arrays_, state_, damping);
    if (solver_ && lastIterations_ >= iterationsToSwitch_) {
      if (!hasUsedDenseSolver()) dense_ = planDenseSystem(exec_, arrays_, D);
      formDenseSystem<D>(exec_, arrays_, state_, dense_);
      solver_(dense_.matrix.data(), dense_.pitch, arrays_.step, arrays_.unknowns,
              &arrays_.outcome->status);
    } else if (arrays_.unknowns > 0) {
      if (iterates_.groups == 0) prepareIterates();
      lastIterations_ =
          solveIteratively<D>(exec_, arrays_, state_, iterates_, forcing, recurrence_);
    }
    takeStep<D>(exec_, arrays_, state_, trial_);
    linearizeAt(exec_, arrays_, trial_, false);
    isLinearized_ = false;
    return outcome_.back();
  }

  void acceptTrial() override {
    std::swap(state_, trial_);
    std::swap(images_, trialImages_);
    isLinearized_ = true;
  }

  std::vector<ImageState> images() const override { return images_.download(); }

  void writeResults(View<double> points, View<float> errors) override {
    copyPoints(exec_, pointsOf<const double>(state_), points);
    if (errors.data != nullptr)
      writeErrors(exec_, arrays_, state_, structure_.original.data(), errors);
  }

 private:
  template <typename T>
  View<T> pointsOf(State state) const {
    return {&state.points->x, sizeof(Vec3<double>), arrays_.points, 3};
  }

  template <typename... T>
  void allocate(size_t count, T*&... pointers) {
    ((pointers = reinterpret_cast<T*>(
          memory_.emplace_back(exec_.context, (count + 1) * sizeof(T)).data())),
     ...);
  }

  template <typename T>
  const T* uploaded(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    const auto kept = std::make_shared<Array<T>>(exec_.context, values);
    constants_.push_back(kept);
    return kept->data();
  }

  void prepareIterates() {
    Iterates& it = iterates_;
    it.groups = static_cast<int>(groupStarts_.size()) - 1;
    std::vector<int> groupOf;
    for (int group = 0; group < it.groups; ++group) groupOf.resize(groupStarts_[group + 1], group);
    it.groupStarts = uploaded(groupStarts_);
    it.groupOf = uploaded(groupOf);
    allocate(detail::offsetOf(arrays_.images, D * D), it.blocks);
    allocate(detail::offsetOf(arrays_.unknowns, D), it.factors, it.inverses);
    allocate(arrays_.unknowns, it.residual, it.preconditioned, it.direction, it.product);
    it.recurrence = (recurrence_ = {exec_.context, 1}).data();
  }

  Exec exec_;
  std::vector<int> groupStarts_;
  Structure structure_;
  Array<Outcome> outcome_;
  std::vector<Array<uint8_t>> memory_;
  std::vector<std::shared_ptr<void>> constants_;
  Array<ImageState> images_;
  Array<ImageState> trialImages_;
  Arrays arrays_{};
  State state_{};
  State trial_{};
  bool isLinearized_ = false;

  DenseSolver solver_;
  double iterationsToSwitch_ = 0;
  int lastIterations_ = 0;
  DenseSystem dense_;
  Iterates iterates_{};
  Array<Recurrence> recurrence_;
};

template <typename Exec>
std::unique_ptr<Engine> makeEngine(const Exec& exec, const Input& input) {
  if (!hasOnlyValidObservations(exec, input)) return nullptr;
  if (input.unknowns.localSize == 9) return std::make_unique<EngineOn<9, Exec>>(exec, input);
  if (input.unknowns.localSize == 12) return std::make_unique<EngineOn<12, Exec>>(exec, input);
  return std::make_unique<EngineOn<kMostLocalUnknowns, Exec>>(exec, input);
}

}  // namespace annex::bundle
