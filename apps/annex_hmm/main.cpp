// Trains a hidden Markov model on the sequences in a table or a FASTA file, and applies it to
// others.
#include <algorithm>
#include <iostream>

#include "annex_hmm/model_file.hpp"
#include "annex_hmm/output.hpp"
#include "annex_hmm/training_options.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

struct Options {
  void declare(CLI::App& app);

  void (*command)(const Options&) = nullptr;
  TrainingOptions training;
  int restarts = 1;
  std::string criterion = "bic";
  Path plot;
  Path model;
  std::vector<Path> models;
  bool segments = false;
  bool filters = false;
};

// The seconds that a core takes for one pass of training.
double secondsFor(const HMM& model, int states, const Sequences& data) {
  const bool isFull =
      model.getEmission() == HMM::Emission::Full || model.getEmission() == HMM::Emission::Tied;
  const double terms = std::pow(data.observations.cols, isFull ? 2 : 1) * model.getMixtures();
  return 1e-9 * data.observations.rows * states * (90.0 + states + 2 * terms);
}

// Work that the CPU finishes before CUDA would have started stays there, unless the user chose.
bool keepToCpuFor(double seconds) {
  constexpr double kStartOfCuda = 0.4;
  if (seconds > kStartOfCuda || std::getenv("ANNEX_BACKEND") != nullptr) return false;
  setDefaultBackend(Backend::CPU);
  return true;
}

// The library's budget is for programs that use the GPU for other things too.
void allowLongSequences(HMM& model) { model.setMemoryBudget(SIZE_MAX); }

std::vector<int> statesOf(const HMM& model, const Sequences& data) {
  std::vector<int> states;
  std::vector<double> scores;
  model.decode(data.observations, data.lengths, states, scores);
  auto first = states.begin();
  for (size_t i = 0; i < scores.size(); first += data.lengths[i++]) {
    if (!std::isfinite(scores[i])) std::fill_n(first, data.lengths[i], -1);
  }
  return states;
}

void checkPlot(const Options& options) {
  checkOutputs({options.plot, options.training.output}, {options.training.data, options.model});
  requirePictureName(options.plot);
}

HMM::Fit bestFit(const Options& options, const Sequences& data) {
  constexpr int kUsualIterations = 40;
  const TrainingOptions& training = options.training;
  const cv::Ptr<HMM> model = training.createModel(data.schema);
  allowLongSequences(*model);
  double seconds = 0;
  for (const int states : training.states)
    seconds += options.restarts * secondsFor(*model, states, data);
  const size_t tasks = std::max(data.lengths.size(), training.states.size() * options.restarts);
  const auto cores = static_cast<double>(std::min<size_t>(tasks, cv::getNumThreads()));
  if (keepToCpuFor(seconds * training.iterations.value_or(kUsualIterations) / cores)) {
    std::cout << "back end: CPU, as the job is small\n";
  } else {
    announceBackend();
  }
  describeData(data);
  Stopwatch quiet;
  model->setProgressCallback([&](const ProgressReport& report) {
    if (training.iterations || quiet.milliseconds() > 1000) {
      showIteration(report.done, report.total, report.value);
      quiet = {};
    }
    return true;
  });
  const HMM::Criterion criterion = options.criterion == "bic"   ? HMM::Criterion::Bic
                                   : options.criterion == "aic" ? HMM::Criterion::Aic
                                                                : HMM::Criterion::Likelihood;
  const std::vector<HMM::Fit> fits =
      model->select(data.observations, data.lengths, training.states, options.restarts, criterion);
  if (training.states.size() > 1) describeFits(fits);
  if (!training.iterations && fits[0].iterations == model->getTermCriteria().maxCount)
    std::cerr << "the likelihood was still rising; --iterations allows more\n";
  return fits[0];
}

void train(const Options& options) {
  checkPlot(options);
  const Sequences data = options.training.readData();
  const Stopwatch clock;
  const HMM::Fit fit = bestFit(options, data);
  const double milliseconds = clock.milliseconds();
  ModelFile{fit.model, data.schema}.save(options.training.output);
  const std::vector<int> states = statesOf(*fit.model, data);
  describeStates(*fit.model, data, states);
  if (!options.plot.empty())
    writePicture(options.plot, drawSeries(data, states, fit.model->getStates()));
  std::cout << cv::format("%d frames in %zu sequences, trained in %.1f ms; log-likelihood %.10g\n",
                          data.observations.rows, data.lengths.size(), milliseconds,
                          fit.logLikelihood);
}

// A model, and the data to apply it to.
struct Job {
  Job(const Path& modelPath, const TrainingOptions& input, size_t models = 1) {
    const ModelFile file = ModelFile::load(modelPath);
    model = file.model;
    data = readSequences(input.data, file.schema, input.hints);
    allowLongSequences(*model);
    keepToCpuFor(static_cast<double>(models) * secondsFor(*model, model->getStates(), data) / 2);
  }

  cv::Ptr<HMM> model;
  Sequences data;
};

void score(const Options& options) {
  const Job job(options.model, options.training);
  std::vector<double> scores;
  job.model->score(job.data.observations, job.data.lengths, scores);
  std::cout << "sequence,log_likelihood\n";
  for (size_t i = 0; i < scores.size(); ++i)
    std::cout << csvField(job.data.names[i]) << cv::format(",%.10g\n", scores[i]);
}

void decode(const Options& options) {
  checkPlot(options);
  const Job job(options.model, options.training);
  const std::vector<int> states = statesOf(*job.model, job.data);
  (options.segments ? printSegments : printStates)(job.data, states);
  if (!options.plot.empty())
    writePicture(options.plot, drawSeries(job.data, states, job.model->getStates()));
}

void posteriors(const Options& options) {
  const Job job(options.model, options.training);
  cv::Mat probabilities;
  if (options.filters) job.model->filter(job.data.observations, job.data.lengths, probabilities);
  if (!options.filters)
    job.model->posteriors(job.data.observations, job.data.lengths, probabilities);
  printProbabilities(job.data, probabilities);
}

void classify(const Options& options) {
  const Job job(options.models[0], options.training, options.models.size());
  const Schema first = ModelFile::load(options.models[0]).schema;
  std::vector<cv::Ptr<HMM>> models;
  Fields names;
  for (const Path& path : options.models) {
    const ModelFile file = ModelFile::load(path);
    if (file.schema.features != first.features || file.schema.alphabet != first.alphabet)
      throw std::runtime_error(path.string() + ": has other features or symbols than " +
                               options.models[0].string());
    allowLongSequences(*models.emplace_back(file.model));
    names.push_back(csvField(path.string()));
  }
  cv::Mat_<double> scores;
  HMM::scoreEach(models, job.data.observations, job.data.lengths, scores);
  std::cout << "sequence,best," << joined(names, ",") << '\n';
  for (int i = 0; i < scores.rows; ++i) {
    const double* best = std::max_element(scores[i], scores[i] + scores.cols);
    std::cout << csvField(job.data.names[i]) << ','
              << (std::isfinite(*best) ? names[best - scores[i]] : "");
    for (int model = 0; model < scores.cols; ++model)
      std::cout << cv::format(",%.10g", scores(i, model));
    std::cout << '\n';
  }
}

void Options::declare(CLI::App& app) {
  constexpr const char* kPlot = "A picture of the series, coloured by state";
  app.require_subcommand(1);
  const auto add = [&](const char* name, const char* description, auto function) {
    return app.add_subcommand(name, description)->callback([this, function] {
      command = function;
    });
  };
  const auto addUse = [&](const char* name, const char* description, auto function) {
    CLI::App* use = add(name, description, function);
    use->add_option("model", model, "What train saved")->required();
    use->add_option("data", training.data, "A file with the same features")->required();
    declareTableHints(*use, training.hints);
    return use;
  };
  CLI::App* trains = add("train", "Fit a model and save it", train);
  training.declare(*trains);
  trains->add_option("--restarts", restarts, "Fits for each number of states")
      ->capture_default_str();
  trains->add_option("--criterion", criterion, "What chooses among the fits")
      ->capture_default_str()
      ->transform(CLI::IsMember({"bic", "aic", "likelihood"}, CLI::ignore_case));
  trains->add_option("--plot", plot, kPlot);
  addUse("score", "Print each sequence's log-likelihood as CSV", score);
  CLI::App* decodes = addUse("decode", "Print each frame's state on the best path as CSV", decode);
  decodes->add_flag("--segments", segments, "A row per run of one state instead");
  decodes->add_option("--plot", plot, kPlot);
  addUse("posteriors", "Print each frame's probability of each state as CSV", posteriors)
      ->add_flag("--filter", filters, "Use no later frames");
  CLI::App* classifies =
      add("classify", "Print each sequence's best model and all scores as CSV", classify);
  classifies->add_option("data", training.data, "A file with the models' features")->required();
  declareTableHints(*classifies, training.hints);
  classifies->add_option("models", models, "What train saved")->required();
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
  Options options;
  return runProgram(
      "annex_hmm", "Hidden Markov models", argc, argv, [&](CLI::App& app) { options.declare(app); },
      [&] {
        options.command(options);
        return 0;
      });
}
