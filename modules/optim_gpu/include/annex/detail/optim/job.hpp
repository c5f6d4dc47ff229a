// The plain data of a search, which the library and the kernels in users' programs share.
//
// A search consists of independent runs. A run advances in steps, each of which proposes and
// evaluates a set of candidate points, also called items. A row is the memory of one point.
#pragma once

#include <annex/detail/grid_barrier.hpp>
#include <annex/detail/optim/feasibility.hpp>

namespace annex::detail::optim {

enum class Method : int { Evolution, AdaptiveEvolution, Scatter, Harmony, Foraging, Cma, Polish };

struct Settings {
  Method method;
  int dims;
  int population;
  int runs;
  int budget;
  double epsilon;  // negative if unused
  uint32_t seed;

  bool fromBest;
  double weight;
  double dither;  // F is drawn up to this much above `weight`
  double crossover;
  int localSteps;
  double memoryRate;
  double pitchRate;
  int lifetime;
  double dispersalRate;
  double swarming;
  double stepSize;
  int restarts;  // negative for no limit

  // The length of a row. Rows and bounds are padded with zeros to a multiple of four values, for
  // vector loads.
  ANNEX_HD int pitch() const { return (dims + 3) & ~3; }
};

// The sizes of the arrays that one run of an algorithm needs. `reals` and `numbers` are work space
// of type T and int, which each algorithm lays out for itself.
struct Sizes {
  int items;  // the most candidates in a step
  int rows;
  int costs;
  int reals;
  int numbers;
};

// Every thread of a run has its own copy, and all copies stay equal.
struct State {
  double best;
  int step;
  int evaluations;
  int count;   // candidates in the coming step
  int reason;  // 0 while it runs, else a GlobalOptimizer::Stop
  int records;
  int lastRecorded;   // evaluations
  unsigned barriers;  // passed so far; see GridGroup
  int own[5];         // for the algorithm's own use
};

struct Record {
  int evaluations;
  double cost;
};

// A new best cost enters the history only if the evaluations have grown by 1 / kRecordSpacing since
// the last record, so a run has fewer than kMostRecords.
constexpr int kRecordSpacing = 20;
constexpr int kMostRecords = 400;

enum class Mode : int {
  Fused,
  Propose,  // writes one step's candidates to the batch
  Accept,   // ends that step with the batch's costs
  AcceptAndPropose,
};

template <typename T>
struct Job {
  Settings settings;
  Sizes sizes;
  const T* lower;
  const T* upper;
  const T* guess;  // `guesses` rows
  int guesses;
  const int* isInteger;  // or null. Such a variable is rounded on its way into the batch.

  // Each of these arrays holds the runs' parts one after another. All but `rows` start as zeros.
  T* rows;
  T* costs;
  T* reals;
  int* numbers;
  T* best;
  State* states;
  Record* records;
  ArrivalCounters* arrivals;
  ResultSlot* slots;  // two per block

  Mode mode;
  int steps;
  int blocksPerRun;
  const int* batchRows;  // each run's first row in the batch
  T* batch;
  const T* batchCosts;
  const T* batchConstraints;  // `constraints` values for each row of the batch
  int constraints;

  ANNEX_HD T batchCostAt(int row) const {
    if (constraints == 0) return batchCosts[row];
    return Feasibility<T>::costOf(batchCosts[row], batchConstraints + offsetOf(row, constraints),
                                  constraints);
  }
};

// Points without padding, in `runs` parts of `rows` each. With `states`, only each run's present
// candidates are evaluated.
template <typename T>
struct PointBatch {
  const T* points;
  T* costs;
  int dims;
  int rows;
  int runs = 1;
  const State* states = nullptr;
};

constexpr int kBlockThreads = 512;

// Differential Evolution has the large populations, so each objective is compiled into its kernel.
// The other algorithms are compiled once, and take turns with a kernel that evaluates their batch.
constexpr bool fusesObjective(Method method) {
  return method == Method::Evolution || method == Method::AdaptiveEvolution;
}

// Starts the kernels of one objective. All return a cudaError_t.
template <typename T>
class Launcher {
 public:
  virtual ~Launcher() = default;
  virtual int blocksPerMultiprocessor(Method method, int& blocks) const = 0;
  virtual int launch(const Job<T>& job, void* stream) const = 0;
  virtual int evaluate(const PointBatch<T>& batch, void* stream) const = 0;
};

}  // namespace annex::detail::optim
