// The arrays are those of the algorithms, so a change in their layout or meaning needs a new format
// version and a migration. Kernels index with the stored integers, so a checksum guards the file.
#include "session_file.hpp"

#include <annex/detail/storage.hpp>

namespace annex::optim {
namespace {

using detail::require;

// Version 1 lacks constraintHandling.
constexpr int kSessionFormatVersion = 2;
constexpr const char* kHandlingKey = "constraintHandling";
constexpr const char* kOwner = "OptimizerSession";

template <typename AnyProblem, typename Visit>
void forProblem(AnyProblem& problem, Visit& visit) {
  auto& settings = problem.settings;
  visit("type", problem.type);
  visit("polishes", problem.polishes);
  visit("method", settings.method);
  visit("dims", settings.dims);
  visit("population", settings.population);
  visit("runs", settings.runs);
  visit("budget", settings.budget);
  visit("epsilon", settings.epsilon);
  visit("seed", settings.seed);
  visit("fromBest", settings.fromBest);
  visit("weight", settings.weight);
  visit("dither", settings.dither);
  visit("crossover", settings.crossover);
  visit("localSteps", settings.localSteps);
  visit("memoryRate", settings.memoryRate);
  visit("pitchRate", settings.pitchRate);
  visit("lifetime", settings.lifetime);
  visit("dispersalRate", settings.dispersalRate);
  visit("swarming", settings.swarming);
  visit("stepSize", settings.stepSize);
  visit("restarts", settings.restarts);
  visit("lower", problem.lower);
  visit("upper", problem.upper);
  visit("isInteger", problem.isInteger);
  visit("guesses", problem.guesses);
}

// The members of the states and the records, as plain arrays.
struct Columns {
  std::vector<int> counters;
  std::vector<double> bestCosts;
  std::vector<int> recordEvaluations;
  std::vector<double> recordCosts;
};

template <typename AnyState>
auto countersOf(AnyState& s) {
  return std::array{&s.step,   &s.evaluations, &s.count,  &s.reason, &s.records, &s.lastRecorded,
                    &s.own[0], &s.own[1],      &s.own[2], &s.own[3], &s.own[4]};
}

template <typename AnySnapshot, typename Visit>
void forSnapshot(AnySnapshot& snapshot, Columns& columns, Visit& visit) {
  visit("isPolishing", snapshot.isPolishing);
  visit("isConstrained", snapshot.isConstrained);
  visit("reasons", snapshot.reasons);
  visit("counters", columns.counters);
  visit("bestCosts", columns.bestCosts);
  visit("recordEvaluations", columns.recordEvaluations);
  visit("recordCosts", columns.recordCosts);
  visit("best", snapshot.best);
  visit("rows", snapshot.rows);
  visit("costs", snapshot.costs);
  visit("reals", snapshot.reals);
  visit("numbers", snapshot.numbers);
}

// FNV-1a over the values and the lengths of the arrays. The file keeps no sign of a zero or a NaN.
class Checksum {
 public:
  template <typename Value>
  void add(Value value) {
    const auto real = static_cast<double>(value);
    uint32_t words[2] = {};
    if (real < 0 || real > 0) std::memcpy(words, &real, sizeof real);
    for (const uint32_t word : words) hash_ = (hash_ ^ word) * 16777619U;
  }
  int value() const { return static_cast<int>(hash_ >> 1); }

 private:
  uint32_t hash_ = 2166136261U;
};

struct Writer {
  template <typename Value>
  void operator()(const char* key, Value value) {
    detail::writeSetting(storage, key, value);
    checksum.add(value);
  }
  template <typename Value>
  void operator()(const char* key, const std::vector<Value>& values) {
    storage << key << values;
    checksum.add(values.size());
    for (const Value value : values) checksum.add(value);
  }

  cv::FileStorage& storage;
  Checksum checksum;
};

struct Reader {
  template <typename Value>
  void operator()(const char* key, Value& value) {
    require(!map[key].empty(), "lacks ", key);
    detail::readSetting(map, kOwner, key, value);
    checksum.add(value);
  }
  template <typename Value>
  void operator()(const char* key, std::vector<Value>& values) {
    for (const cv::FileNode node : map[key]) {
      require(node.isInt() || (node.isReal() && std::is_floating_point_v<Value>), "has a value in ",
              key, " that is not a number");
      values.push_back(static_cast<Value>(node.real()));
    }
    checksum.add(values.size());
    for (const Value value : values) checksum.add(value);
  }
  void finish(const char* key) const {
    require(map[key].isInt() && static_cast<int>(map[key]) == checksum.value(), "is damaged: its ",
            key, " does not match");
  }

  const cv::FileNode& map;
  Checksum checksum;
};

}  // namespace

template <typename T>
void writeSession(cv::FileStorage& storage, const Problem& problem, const Snapshot<T>& snapshot) {
  Columns columns;
  for (size_t run = 0; run < snapshot.states.size(); ++run) {
    const State& state = snapshot.states[run];
    for (const int* counter : countersOf(state)) columns.counters.push_back(*counter);
    columns.bestCosts.push_back(state.best);
    for (int i = 0; i < state.records; ++i) {
      columns.recordEvaluations.push_back(snapshot.records[run * kMostRecords + i].evaluations);
      columns.recordCosts.push_back(snapshot.records[run * kMostRecords + i].cost);
    }
  }
  storage << "annex_OptimizerSession" << "{" << "formatVersion" << kSessionFormatVersion;
  Writer settings{storage, {}};
  forProblem(problem, settings);
  storage << "settingsChecksum" << settings.checksum.value();
  Writer state{storage, {}};
  forSnapshot(snapshot, columns, state);
  if (!snapshot.constraintHandling.empty()) state(kHandlingKey, snapshot.constraintHandling);
  storage << "stateChecksum" << state.checksum.value() << "}";
}

Problem readProblem(const cv::FileNode& map) {
  require(map.isMap() && map.name() == "annex_OptimizerSession", "is not a saved OptimizerSession");
  detail::requireFormatUpTo(map, kOwner, kSessionFormatVersion);
  Problem problem{};
  problem.owner = kOwner;
  Reader reader{map, {}};
  forProblem(problem, reader);
  reader.finish("settingsChecksum");
  return problem;
}

template <typename T>
Snapshot<T> readSnapshot(const cv::FileNode& map) {
  Snapshot<T> snapshot;
  Columns columns;
  Reader reader{map, {}};
  forSnapshot(snapshot, columns, reader);
  if (!map[kHandlingKey].empty()) reader(kHandlingKey, snapshot.constraintHandling);
  reader.finish("stateChecksum");
  size_t counters = 0;
  size_t records = 0;
  for (const double best : columns.bestCosts) {
    State& state = snapshot.states.emplace_back();
    state.best = best;
    for (int* counter : countersOf(state)) *counter = columns.counters.at(counters++);
    for (int i = 0; i < state.records; ++i, ++records)
      snapshot.records.push_back(
          {columns.recordEvaluations.at(records), columns.recordCosts.at(records)});
    snapshot.records.resize(snapshot.states.size() * kMostRecords);
  }
  return snapshot;
}

template void writeSession(cv::FileStorage&, const Problem&, const Snapshot<float>&);
template void writeSession(cv::FileStorage&, const Problem&, const Snapshot<double>&);
template Snapshot<float> readSnapshot(const cv::FileNode&);
template Snapshot<double> readSnapshot(const cv::FileNode&);

}  // namespace annex::optim
