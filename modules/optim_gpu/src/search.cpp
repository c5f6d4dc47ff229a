#include "search.hpp"

#include <climits>
#include <limits>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/optim/algorithms.hpp>

namespace annex::optim {
namespace {

using detail::require;
using Result = GlobalOptimizer::Result;

// The lower bounds, the upper ones, and the guesses, each in a padded row.
template <typename T>
std::vector<T> boundsIn(const Problem& problem) {
  // A mutant is the sum of a few points, and must not overflow.
  constexpr double kLargest = std::numeric_limits<T>::max() / 16;
  // Each integer gets an equal share of the range, and none rounds beyond a bound.
  constexpr double kNearlyHalf = 0.499;
  const size_t dims = problem.lower.size();
  const size_t pitch = problem.settings.pitch();
  const size_t guesses = problem.guesses.size() / dims;
  std::vector<T> values((2 + guesses) * pitch);
  for (size_t d = 0; d < dims; ++d) {
    double lower = problem.lower[d];
    double upper = problem.upper[d];
    require(lower >= -kLargest && upper <= kLargest, problem.owner, ": the bounds of variable ", d,
            " must be within +-", kLargest, " for an objective of this precision");
    if (!problem.isInteger.empty() && problem.isInteger[d] != 0) {
      require(std::ceil(lower) <= upper, problem.owner,
              ": no integer is within the bounds of variable ", d);
      lower = std::ceil(lower) - kNearlyHalf;
      upper = std::floor(upper) + kNearlyHalf;
    }
    auto low = static_cast<T>(lower);
    auto high = static_cast<T>(upper);
    if (low < lower) low = std::nextafter(low, T(HUGE_VAL));
    if (high > upper) high = std::nextafter(high, T(-HUGE_VAL));
    if (low > high) low = high = static_cast<T>(lower);
    values[d] = low;
    values[pitch + d] = high;
    for (size_t i = 0; i < guesses; ++i) {
      values[(2 + i) * pitch + d] =
          static_cast<T>(std::clamp<double>(problem.guesses[i * dims + d], low, high));
    }
  }
  return values;
}

// What the global algorithm may spend. The polish gets a tenth, or enough for 200 iterations.
int globalBudgetOf(const Problem& problem) {
  const int budget = problem.settings.budget;
  if (!problem.polishes) return budget;
  return budget - std::min(budget / 10,
                           200 * Polish<double>::evaluationsPerIteration(problem.settings.dims));
}

void clear(detail::Context& context, void* first, size_t itemBytes, size_t items) {
  context.fill({},
               {static_cast<uint8_t*>(first), itemBytes, static_cast<int>(items),
                static_cast<int>(itemBytes / 4), 4},
               {});
}

// As rows of bytes, one for each run.
template <typename Item>
GpuMat bytesOf(Item* first, size_t runs, size_t count) {
  return {static_cast<int>(runs), static_cast<int>(count * sizeof(Item) / 4), CV_32S, first};
}

}  // namespace

template <typename T>
Search<T>::Search(Problem problem, const Fused<T>* fused, const Stream& stream)
    : problem_(std::move(problem)),
      stream_(stream),
      context_(detail::contextOf(stream_)),
      runs_(problem_.settings.runs),
      dims_(problem_.settings.dims),
      isFused_(fused != nullptr),
      bounds_(context_, boundsIn<T>(problem_)),
      best_(context_, runs_ * dims_),
      records_(context_, runs_ * kMostRecords) {
#ifdef ANNEX_WITH_CUDA
  if (context_.isCuda()) stepper_ = makeCudaStepper(fused, stream_);
#endif
  if (!stepper_) stepper_ = makeCpuStepper(fused);
  job_.settings = problem_.settings;
  job_.lower = bounds_.data();
  job_.upper = job_.lower + job_.settings.pitch();
  job_.guess = job_.upper + job_.settings.pitch();
  job_.guesses = static_cast<int>(problem_.guesses.size() / dims_);
  if (!problem_.isInteger.empty()) {
    isInteger_ = {context_, problem_.isInteger};
    job_.isInteger = isInteger_.data();
  }
  // Both arrays are downloaded whole, even where the kernel has written nothing.
  clear(context_, job_.best = best_.data(), sizeof(T), best_.size());
  clear(context_, job_.records = records_.data(), sizeof(Record), records_.size());
  const int budget = globalBudgetOf(problem_);
  State first{};
  first.best = HUGE_VAL;
  first.count = std::min(job_.settings.population, budget);
  states_.assign(runs_, first);
  begin(job_.settings.method, budget);
}

template <typename T>
void Search<T>::begin(Method method, int budget) {
  job_.settings.method = method;
  job_.settings.budget = budget;
  const Sizes sizes = job_.sizes =
      withAlgorithm<T>(method, [&](auto tag) { return decltype(tag)::Type::sizes(job_.settings); });
  job_.blocksPerRun = stepper_->blocksPerRun(job_);
  rows_ = {context_, runs_ * sizes.rows * job_.settings.pitch()};
  deviceStates_ = {context_, states_};
  job_.rows = rows_.data();
  job_.states = deviceStates_.data();

  detail::BufferLayout layout;
  const size_t arrivals = layout.add<detail::ArrivalCounters>(runs_);
  const size_t slots = layout.add<detail::ResultSlot>(2 * runs_ * job_.blocksPerRun);
  const size_t costs = layout.add<T>(runs_ * sizes.costs);
  const size_t reals = layout.add<T>(runs_ * sizes.reals);
  const size_t numbers = layout.add<int>(runs_ * sizes.numbers);
  zeroed_ = std::make_unique<detail::Buffer>(context_, layout.bytes());
  constexpr int kLine = 256;
  clear(context_, zeroed_->data(), kLine, layout.bytes() / kLine);
  job_.arrivals = zeroed_->data<detail::ArrivalCounters>(arrivals);
  job_.slots = zeroed_->data<detail::ResultSlot>(slots);
  job_.costs = zeroed_->data<T>(costs);
  job_.reals = zeroed_->data<T>(reals);
  job_.numbers = zeroed_->data<int>(numbers);
  if (isFused_) return;
  batch_ = {context_, runs_ * sizes.items * dims_};
  job_.batch = batch_.data();
}

template <typename T>
void Search<T>::beginPolish() {
  for (State& state : states_) {
    reasons_.push_back(state.reason);
    const bool goesOn = state.best < HUGE_VAL && state.evaluations < problem_.settings.budget;
    state = {state.best,
             0,
             state.evaluations,
             goesOn ? 1 : 0,
             goesOn ? 0 : state.reason,
             state.records,
             state.lastRecorded,
             0,
             {}};
  }
  begin(Method::Polish, problem_.settings.budget);
  clearRows();
}

template <typename T>
bool Search<T>::isRunning() const {
  if (handler_ && handler_->isPolishing()) return handler_->hasCandidates();
  return std::any_of(states_.begin(), states_.end(), [](const State& s) { return s.reason == 0; });
}

template <typename T>
void Search<T>::endStep() {
  states_ = deviceStates_.download();
  if (isPolishing() || isRunning()) return;
  if (handler_) return handler_->beginPolish(ownResults());
  if (problem_.polishes) beginPolish();
}

template <typename T>
void Search<T>::endGlobalSearch() {
  if (isPolishing()) return;
  for (State& state : states_) {
    if (state.reason == 0) state.reason = static_cast<int>(GlobalOptimizer::Stop::Converged);
    state.count = 0;
  }
  job_.states = (deviceStates_ = {context_, states_}).data();
  proposed_.release();
  endStep();
}

template <typename T>
void Search<T>::advance(int steps) {
  job_.steps = steps;
  stepper_->advance(job_);
  endStep();
}

template <typename T>
GpuMat Search<T>::propose() {
  if (!proposed_.empty()) return proposed_;
  if (handler_ && handler_->isPolishing())
    return proposed_ = uploaded(handler_->candidates(), fromHandler_);
  std::vector<int> firstRows;
  firstRows.reserve(states_.size());
  int rows = 0;
  for (const State& state : states_) firstRows.push_back(std::exchange(rows, rows + state.count));
  if (firstRows != firstRows_) deviceFirstRows_ = {context_, firstRows_ = firstRows};
  job_.batchRows = deviceFirstRows_.data();
  job_.mode = Mode::Propose;
  job_.constraints = handler_ ? bands().cols : 0;
  job_.steps = 1;
  stepper_->advance(job_);
  return proposed_ = GpuMat(rows, job_.settings.dims, problem_.type, job_.batch);
}

template <typename T>
Domain Search<T>::domainWith(Equalities equalities) const {
  const std::vector<T> bounds = boundsIn<T>(problem_);
  const T* upper = bounds.data() + job_.settings.pitch();
  Domain domain{{bounds.data(), bounds.data() + dims_},
                {upper, upper + dims_},
                {},
                std::is_same_v<T, float>,
                std::move(equalities)};
  for (int d = 0; d < job_.settings.dims; ++d) {
    if (bounds[d] < upper[d] && (problem_.isInteger.empty() || problem_.isInteger[d] == 0))
      domain.continuous.push_back(d);
  }
  return domain;
}

// A session learns that it has constraints only when it is first told some. Equalities, and a share
// of the budget for the polish, need that to be in the first step.
template <typename T>
void Search<T>::beginHandling(const GpuMat& constraints) {
  const bool isFirst = states_[0].step == 0;
  handler_.emplace(domainWith(isFirst ? Equalities::among(detail::onHost(constraints, stream_),
                                                          std::numeric_limits<T>::epsilon())
                                      : Equalities::none(constraints.cols)),
                   job_.settings.runs, problem_.settings.budget);
  if (isFirst)
    job_.settings.budget =
        std::max(problem_.settings.budget - handler_->reservedEvaluations(), states_[0].count);
}

template <typename T>
Matrix Search<T>::outcomesOf(const GpuMat& costs, const GpuMat& constraints) {
  cv::Mat outcomes;
  cv::hconcat(detail::onHost(costs, stream_), detail::onHost(constraints, stream_), outcomes);
  return outcomes;
}

// As a continuous matrix of T in `memory`.
template <typename T>
GpuMat Search<T>::uploaded(const Matrix& values, GpuMat& memory) {
  memory.upload(cv::Mat_<T>(values).reshape(1, 1), stream_);
  return {values.rows, values.cols, problem_.type, memory.data};
}

template <typename T>
void Search<T>::accept(const GpuMat& costs, const GpuMat& given) {
  isConstrained_ = isConstrained_ || !given.empty();
  if (!given.empty() && !handler_ && !isPolishing()) beginHandling(given);
  require(!handler_ || given.cols == bands().cols, problem_.owner, ": there are ", given.cols,
          " constraints in this step but there were ", bands().cols, " before");
  if (handler_ && handler_->isPolishing()) {
    handler_->accept(outcomesOf(costs, given));
    return proposed_.release();
  }
  GpuMat constraints = given;
  if (handler_ && handler_->hasResults()) {
    std::vector<int> counts;
    counts.reserve(runs_);
    for (const State& state : states_) counts.push_back(state.count);
    constraints = uploaded(
        handler_->relax(detail::onHost(proposed_, stream_), outcomesOf(costs, given), counts),
        fromHandler_);
  }
  job_.batchCosts = costs.ptr<T>();
  job_.batchConstraints = reinterpret_cast<const T*>(constraints.data);
  job_.constraints = constraints.cols;
  job_.mode = Mode::Accept;
  stepper_->advance(job_);
  proposed_.release();
  endStep();
}

template <typename T>
double Search<T>::costOf(double stored) const {
  return isConstrained_ && stored >= Feasibility<T>::kBand ? HUGE_VAL : stored;
}

template <typename T>
ProgressReport Search<T>::report() const {
  ProgressReport report{0, static_cast<int64_t>(runs_) * problem_.settings.budget, HUGE_VAL};
  const bool isHandled = handler_ && handler_->hasResults();
  for (size_t run = 0; run < runs_; ++run) {
    report.done += isHandled ? handler_->results()[run].evaluations : states_[run].evaluations;
    report.value = std::min(report.value,
                            isHandled ? handler_->results()[run].cost : costOf(states_[run].best));
  }
  return report;
}

template <typename T>
std::vector<Result> Search<T>::results() const {
  if (!handler_ || !handler_->hasResults()) return ownResults();
  std::vector<Result> all = handler_->results();
  for (Result& result : all) {
    result.x = result.x.clone();
    if (isRunning()) result.reason = GlobalOptimizer::Stop::Cancelled;
  }
  return all;
}

template <typename T>
std::vector<Result> Search<T>::ownResults() const {
  const std::vector<T> best = best_.download();
  const std::vector<Record> records = records_.download();
  std::vector<Result> all;
  for (size_t run = 0; run < runs_; ++run) {
    const State& state = states_[run];
    Result& result = all.emplace_back();
    if (state.best < HUGE_VAL) result.x.create(1, job_.settings.dims, CV_64F);
    for (size_t d = 0; d < result.x.total(); ++d) {
      const double value = best[run * dims_ + d];
      const bool isInteger = !problem_.isInteger.empty() && problem_.isInteger[d] != 0;
      result.x.ptr<double>()[d] = isInteger ? std::rint(value) + 0 : value;
    }
    result.cost = costOf(state.best);
    result.violation = isConstrained_ ? Feasibility<T>::violationOf(static_cast<T>(state.best)) : 0;
    result.evaluations = state.evaluations;
    result.reason =
        state.reason == 0
            ? GlobalOptimizer::Stop::Cancelled
            : static_cast<GlobalOptimizer::Stop>(reasons_.empty() ? state.reason : reasons_[run]);
    for (int i = 0; i < state.records; ++i) {
      const Record& record = records[run * kMostRecords + i];
      result.history.push_back({record.evaluations, costOf(record.cost)});
    }
    if (state.lastRecorded < state.evaluations)
      result.history.push_back({state.evaluations, result.cost});
  }
  return all;
}

template <typename T>
void Search<T>::clearRows() {
  clear(context_, rows_.data(), sizeof(T) * job_.settings.pitch(), runs_ * job_.sizes.rows);
}

template <typename T>
Snapshot<T> Search<T>::snapshot() const {
  Stream stream = stream_;
  const auto download = [&](auto* first, size_t count) {
    std::vector<std::remove_pointer_t<decltype(first)>> values(runs_ * count);
    const GpuMat device = bytesOf(first, runs_, count);
    if (count > 0) device.download(cv::Mat(device.size(), CV_32S, values.data()), stream);
    return values;
  };
  const auto widened = [](const std::vector<T>& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  Archive handling;
  if (handler_) {
    int budget = job_.settings.budget;
    handling(budget);
    ConstraintHandler(*handler_).visit(handling);
  }
  return {!reasons_.empty(),
          isConstrained_,
          reasons_,
          states_,
          records_.download(),
          best_.download(),
          rows_.download(),
          download(job_.costs, job_.sizes.costs),
          keepsDoubles() ? download(doubles(), doublesPerRun())
                         : widened(download(job_.reals, job_.sizes.reals)),
          download(job_.numbers, job_.sizes.numbers),
          std::move(handling.numbers)};
}

template <typename T>
void Search<T>::restore(const Snapshot<T>& snapshot) {
  require(snapshot.states.size() == runs_ &&
              snapshot.reasons.size() == (snapshot.isPolishing ? runs_ : 0),
          "has another number of runs than it says");
  isConstrained_ = snapshot.isConstrained;
  reasons_ = snapshot.reasons;
  states_ = snapshot.states;
  if (!snapshot.constraintHandling.empty()) {
    Archive handling(snapshot.constraintHandling);
    handling(job_.settings.budget);
    handler_.emplace(domainWith({}), job_.settings.runs, problem_.settings.budget).visit(handling);
  }
  begin(snapshot.isPolishing ? Method::Polish : job_.settings.method,
        snapshot.isPolishing ? problem_.settings.budget : job_.settings.budget);
  const auto upload = [&](const auto& values, auto* first, size_t count) {
    require(values.size() == runs_ * count, "has an array of the wrong length");
    GpuMat device = bytesOf(first, runs_, count);
    void* host = const_cast<void*>(static_cast<const void*>(values.data()));
    if (count > 0) device.upload(cv::Mat(device.size(), CV_32S, host), stream_);
  };
  upload(snapshot.records, job_.records, kMostRecords);
  upload(snapshot.best, job_.best, dims_);
  upload(snapshot.rows, job_.rows, detail::offsetOf(job_.sizes.rows, job_.settings.pitch()));
  upload(snapshot.costs, job_.costs, job_.sizes.costs);
  if (keepsDoubles()) {
    upload(snapshot.reals, doubles(), doublesPerRun());
  } else {
    upload(std::vector<T>(snapshot.reals.begin(), snapshot.reals.end()), job_.reals,
           job_.sizes.reals);
  }
  upload(snapshot.numbers, job_.numbers, job_.sizes.numbers);
}

template class Search<float>;
template class Search<double>;

}  // namespace annex::optim
