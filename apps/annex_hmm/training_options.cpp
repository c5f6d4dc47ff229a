#include "annex_hmm/training_options.hpp"

#include <charconv>
#include <iostream>

#include "common/program.hpp"

namespace annex::apps {
namespace {

// "3" or "2-6".
void addRange(const std::string& text, std::vector<int>& states) {
  constexpr int kMostStates = 4096;
  const char* end = text.data() + text.size();
  int first = 0;
  std::from_chars_result read = std::from_chars(text.data(), end, first);
  int last = first;
  if (read.ec == std::errc() && *read.ptr == '-') read = std::from_chars(read.ptr + 1, end, last);
  if (read.ec != std::errc() || read.ptr != end || last < first ||
      (last > first && (first < 1 || last > kMostStates)))
    throw CLI::ValidationError("--states", "'" + text + "' is not a number or a range such as 2-6");
  for (int i = 0; i <= last - first; ++i) states.push_back(first + i);
}

}  // namespace

void TrainingOptions::declare(CLI::App& app) {
  using Emission = HMM::Emission;
  const auto lowerCase = [](const std::string& name) { return cv::toLowerCase(name); };
  app.add_option("data", data, "A table with a row per frame, or FASTA")->required();
  app.add_option("-o,--output", output, "The model, as .yml, .xml or .json")->required();
  app.add_option_function<Fields>(
         "--states",
         [this](const Fields& ranges) {
           for (const std::string& range : ranges) addRange(range, states);
         },
         "Hidden states, or numbers to choose from, as in 2-6 or 2,4,8")
      ->required()
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--columns", schema.features,
                 "The features; by default the columns of measurements")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(lowerCase);
  app.add_option("--sequence", schema.sequenceColumn, "The column that names each row's sequence")
      ->transform(lowerCase);
  declareTableHints(app, hints);
  app.add_option("--mixtures", mixtures, "Gaussians per state")->capture_default_str();
  app.add_option("--iterations", iterations, "Exactly so many rounds of Baum-Welch")
      ->check(CLI::Range(0, 1000000));
  app.add_option("--seed", seed, "For the first clustering")->capture_default_str();
  app.add_option("--variance-floor", varianceFloor,
                 "The least variance; by default it follows each column's spread");
  app.add_flag("--left-to-right", leftToRight, "Each state leads to itself or the next");
  std::vector<CLI::Option*> kinds;
  const auto addKind = [&](const char* name, Emission kind, const char* description) {
    CLI::Option* flag = app.add_flag_callback(
        name,
        [this, kind] {
          emission = kind;
          schema.values = kind == Emission::Categorical ? Schema::Values::Symbols
                          : kind == Emission::Poisson   ? Schema::Values::Counts
                                                        : Schema::Values::Numbers;
        },
        description);
    for (CLI::Option* other : kinds) flag->excludes(other);
    kinds.push_back(flag);
  };
  addKind("--full", Emission::Full, "Full covariances, not diagonal ones");
  addKind("--tied", Emission::Tied, "One full covariance for all states");
  addKind("--spherical", Emission::Spherical, "One variance for all features of a state");
  addKind("--poisson", Emission::Poisson, "The features are counts");
  addKind("--categorical", Emission::Categorical,
          "The one feature is a symbol, even if it is a number");
}

Sequences TrainingOptions::readData() const {
  checkOutputs({output}, {data});
  requireStorageName(output);
  return readSequences(data, schema, hints);
}

cv::Ptr<HMM> TrainingOptions::createModel(const Schema& found) const {
  constexpr int kMostIterations = 1000;
  constexpr double kLeastChange = 1e-5;
  cv::Ptr<HMM> model = HMM::create(
      states[0], found.values == Schema::Values::Symbols ? HMM::Emission::Categorical : emission,
      mixtures, leftToRight ? HMM::Topology::LeftToRight : HMM::Topology::Ergodic);
  model->setSeed(seed);
  model->setTermCriteria({cv::TermCriteria::COUNT | (iterations ? 0 : cv::TermCriteria::EPS),
                          iterations.value_or(kMostIterations), iterations ? 0 : kLeastChange});
  if (varianceFloor) model->setVarianceFloor(*varianceFloor);
  return model;
}

void declareTableHints(CLI::App& app, TableHints& hints) {
  CLI::Option* header = app.add_flag_callback(
      "--header", [&hints] { hints.hasHeader = true; }, "The table's first row is names");
  app.add_flag_callback(
         "--no-header", [&hints] { hints.hasHeader = false; }, "It is data")
      ->excludes(header);
  app.add_flag("--all-rows", hints.keepsAllRows, "Keep a last row that looks like a total");
}

void showIteration(int64_t done, int64_t total, double logLikelihood) {
  std::cerr << "iteration " << done << " of " << total
            << cv::format(": log-likelihood %.10g\n", logLikelihood);
}

}  // namespace annex::apps
