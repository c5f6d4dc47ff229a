#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/parallel_for.hpp>

#include "centring.hpp"
#include "training/baum_welch.hpp"
#include "training/initializer.hpp"

namespace annex {
namespace hmm {
namespace {

using detail::deliver;
using detail::require;

// Runs models on a corpus whose frames were centred or levelled. The counts need no correction,
// since they are sums of differences from the means.
class CentringEngine final : public Engine {
 public:
  CentringEngine(const Corpus& corpus, std::unique_ptr<Engine> inner)
      : corpus_(corpus), inner_(std::move(inner)) {}

  Scores run(const std::vector<Model>& models, const Request& request) override {
    std::vector<Model> centred;
    centred.reserve(models.size());
    for (const Model& model : models) {
      if (request.task != Task::Count) corpus_.requireResolvedFor(model);
      centred.push_back(corpus_.centred(model));
    }
    Scores scores = inner_->run(centred, request);
    for (int sequence = 0; sequence < scores.cols; ++sequence) {
      const double level = corpus_.levelOf(sequence);
      for (int model = 0; model < scores.rows && level != 0; ++model)
        scores(model, sequence) += level;
    }
    return scores;
  }

 private:
  const Corpus& corpus_;
  std::unique_ptr<Engine> inner_;
};

class HiddenMarkovModel final : public HMM {
 public:
  explicit HiddenMarkovModel(Model model) : model_(std::move(model)) {}

  void initialize(cv::InputArray observations, cv::InputArray lengths, Stream& stream) override {
    model_ = initialized(model_, training_, Corpus(observations, lengths, model_, stream), stream);
  }

  std::vector<double> fit(cv::InputArray observations, cv::InputArray lengths,
                          Stream& stream) override {
    const Corpus corpus(observations, lengths, model_, stream);
    std::vector<Model> models{initialized(model_, training_, corpus, stream)};
    const ProgressCallback keep = [&](const ProgressReport& report) {
      model_ = models[0];
      return !progress_ || progress_(report);
    };
    History history =
        train(models, training_, *engineFor(corpus, stream), corpus.frames(), keep)[0];
    corpus.requireResolvedFor(models[0]);
    model_ = models[0];
    return history;
  }

  std::vector<Fit> select(cv::InputArray observations, cv::InputArray lengths,
                          const std::vector<int>& states, int restarts, Criterion criterion,
                          Stream& stream) const override;

  std::vector<Fit> fitEach(const Corpus& corpus, const std::vector<int>& states, int restarts,
                           Stream& stream) const {
    const auto blank = [&](int count) {
      return count == model_.states
                 ? model_
                 : makeModel(count, model_.emission, model_.mixtures, model_.topology);
    };
    std::vector<Model> models;
    for (const int count : states) models.insert(models.end(), restarts, blank(count));
    const Initializer initialize(blank(*std::max_element(states.begin(), states.end())), training_,
                                 corpus);
    std::vector<Fit> fits(models.size());
    const auto start = [&](int i) {
      Stream host(Backend::CPU);
      models[i] = initialize(models[i], i % restarts, models.size() == 1 ? stream : host);
      fits[i].parameters = freeParametersOf(models[i], training_);
    };
    // Segments are read from the corpus, whose stream is for one thread. A single start has
    // parallel loops of its own.
    if (models.size() == 1 ||
        (training_.initialization == Initialization::Segments && corpus.onGpu())) {
      for (size_t i = 0; i < models.size(); ++i) start(static_cast<int>(i));
    } else {
      detail::parallelFor(static_cast<int>(models.size()), start);
    }
    const std::unique_ptr<Engine> engine = engineFor(corpus, stream);
    const std::vector<History> histories =
        train(models, training_, *engine, corpus.frames(), progress_);
    const Scores scores = engine->run(models, {});
    for (int i = 0; i < scores.rows; ++i) {
      const auto trained = cv::makePtr<HiddenMarkovModel>(models[i]);
      trained->training_ = training_;
      trained->budget_ = budget_;
      Fit& fit = fits[i];
      fit.model = trained;
      fit.iterations = static_cast<int>(histories[i].size());
      fit.logLikelihood = totalOf(scores, i);
      const auto parameters = static_cast<double>(fit.parameters);
      fit.aic = 2 * parameters - 2 * fit.logLikelihood;
      fit.bic = parameters * std::log(corpus.frames()) - 2 * fit.logLikelihood;
    }
    return fits;
  }

  Statistics expect(cv::InputArray observations, cv::InputArray lengths,
                    Stream& stream) const override {
    Statistics statistics = zeroStatistics(ready());
    const Corpus corpus(observations, lengths, model_, stream);
    statistics.logLikelihood = run(corpus, {Task::Count, &statistics, {}}, cv::noArray(), stream);
    statistics.origins = model_.means.clone();
    return statistics;
  }

  void maximize(const Statistics& statistics) override {
    model_ = maximized(ready(), training_, statistics);
  }

  double score(cv::InputArray observations, cv::InputArray lengths, cv::OutputArray scores,
               Stream& stream) const override {
    return run(Corpus(observations, lengths, ready(), stream), {}, scores, stream);
  }

  double posteriors(cv::InputArray observations, cv::InputArray lengths,
                    cv::OutputArray probabilities, Stream& stream) const override {
    return runPerFrame(Corpus(observations, lengths, ready(), stream), Task::Posteriors,
                       probabilities, cv::noArray(), stream);
  }

  double filter(cv::InputArray observations, cv::InputArray lengths, cv::OutputArray probabilities,
                Stream& stream) const override {
    return runPerFrame(Corpus(observations, lengths, ready(), stream), Task::Filter, probabilities,
                       cv::noArray(), stream);
  }

  double decode(cv::InputArray observations, cv::InputArray lengths, cv::OutputArray states,
                cv::OutputArray scores, Stream& stream) const override {
    return runPerFrame(Corpus(observations, lengths, ready(), stream), Task::Decode, states, scores,
                       stream);
  }

  void sample(cv::InputArray lengths, int seed, cv::OutputArray observations,
              cv::OutputArray states, Stream& stream) const override {
    require(ready().emission != Emission::Supplied,
            "HMM: a model with supplied log-likelihoods has nothing to draw observations from");
    cv::Mat drawn;
    cv::Mat path;
    drawSequences(model_, offsetsOf(lengths, stream), seed, drawn, path);
    if (model_.isGaussian()) {
      const bool isFixed = observations.fixedType();
      drawn.convertTo(drawn, isFixed ? observations.depth() : fitsFloats(model_) ? CV_32F : CV_64F);
    }
    deliver(drawn, observations, stream, "HMM: observations");
    deliver(path, states, stream, "HMM: states");
  }

  int getStates() const override { return model_.states; }
  int getMixtures() const override { return model_.mixtures; }
  Emission getEmission() const override { return model_.emission; }

  void setParameters(const Parameters& parameters) override {
    model_ = withParameters(model_, parameters);
  }
  Parameters getParameters() const override {
    Parameters copy;
    for (const NamedParameter& named : kParameters)
      copy.*named.member = (model_.*named.member).clone();
    return copy;
  }

  void setTermCriteria(const cv::TermCriteria& value) override { set(&Training::criteria, value); }
  cv::TermCriteria getTermCriteria() const override { return training_.criteria; }
  void setInitialization(Initialization value) override { set(&Training::initialization, value); }
  Initialization getInitialization() const override { return training_.initialization; }
  void setSymbolCount(int value) override { set(&Training::symbolCount, value); }
  int getSymbolCount() const override { return training_.symbolCount; }
  void setSeed(int value) override { set(&Training::seed, value); }
  int getSeed() const override { return training_.seed; }
  void setUpdates(int value) override { set(&Training::updates, value); }
  int getUpdates() const override { return training_.updates; }
  void setPriors(const Priors& value) override { set(&Training::priors, value); }
  Priors getPriors() const override { return checked(training_, model_.emission).priors; }
  void setVarianceFloor(double value) override { setFloor(value, false); }
  void setRelativeVarianceFloor(double share) override { setFloor(share, true); }
  bool isVarianceFloorRelative() const override { return training_.floorIsRelative; }
  void setFloor(double value, bool isRelative) {
    set(&Training::varianceFloor, value);
    training_.floorIsRelative = isRelative;
  }
  double getVarianceFloor() const override { return training_.varianceFloor; }
  void setMemoryBudget(size_t bytes) override {
    require(bytes >= kLeastBudget, "HMM: memoryBudget is ", bytes, " but must be at least ",
            kLeastBudget, " bytes");
    budget_ = bytes;
  }
  size_t getMemoryBudget() const override { return budget_; }
  void setProgressCallback(ProgressCallback callback) override { progress_ = std::move(callback); }

  cv::String getDefaultName() const override { return "annex_HMM"; }
  bool empty() const override { return !model_.isComplete(); }
  void clear() override {
    model_.symbols = model_.means = model_.covariances = model_.spreads = cv::Mat();
  }
  void write(cv::FileStorage& storage) const override { writeModel(storage, model_, training_); }
  void read(const cv::FileNode& map) override { std::tie(model_, training_) = readModel(map); }
  void save(const cv::String& path) const override { detail::saveAlgorithm(*this, path); }

  const Model& ready() const {
    require(model_.isComplete(), "HMM: the model has no ",
            model_.isGaussian() ? "means or no covariances"
            : model_.hasMeans() ? "means"
                                : "symbols",
            " yet; call fit, initialize or setParameters");
    return model_;
  }

  std::unique_ptr<Engine> engineFor(const Corpus& corpus, Stream& stream) const {
    return std::make_unique<CentringEngine>(corpus, makeEngine(corpus, budget_, stream));
  }

  double run(const Corpus& corpus, const Request& request, cv::OutputArray scores,
             Stream& stream) const {
    Scores each;
    if (corpus.frames() > 0) each = engineFor(corpus, stream)->run({model_}, request);
    deliver(each.empty() ? cv::Mat() : each.reshape(1, each.cols), scores, stream, "HMM: scores");
    return totalOf(each, 0);
  }

  double runPerFrame(const Corpus& corpus, Task task, cv::OutputArray array, cv::OutputArray scores,
                     Stream& stream) const {
    const bool decodes = task == Task::Decode;
    const char* name = decodes ? "HMM: states" : "HMM: probabilities";
    require(array.needed(), name, " is noArray() but must be an array");
    const cv::Size size(decodes ? 1 : model_.states, corpus.frames());
    const int type = decodes ? CV_32S : CV_32F;
    if (size.empty()) {
      detail::releaseOutput(array);
      return run(corpus, {}, scores, stream);
    }
    if (detail::onDevice(array)) {
      detail::Output output(array, size, type, stream, name);
      return run(corpus, {task, nullptr, detail::blockOf(output.mat()), false}, scores, stream);
    }
    array.create(size, type);
    const cv::Mat host = array.getMat().reshape(1, size.height);
    return run(corpus, {task, nullptr, detail::blockOf(host), true}, scores, stream);
  }

 private:
  static constexpr size_t kLeastBudget = size_t{1} << 20;

  template <typename T>
  void set(T Training::* setting, const T& value) {
    Training changed = training_;
    changed.*setting = value;
    training_ = checked(changed, model_.emission);
  }

  Model model_;
  Training training_;
  size_t budget_ = size_t{8} << 30;
  ProgressCallback progress_;
};

std::vector<HMM::Fit> HiddenMarkovModel::select(cv::InputArray observations, cv::InputArray lengths,
                                                const std::vector<int>& states, int restarts,
                                                Criterion criterion, Stream& stream) const {
  constexpr int kMostFits = 1 << 16;
  constexpr int kMostNumbers = 1 << 28;
  detail::requireRange("HMM", "criterion", static_cast<int>(criterion), 0, 2);
  detail::requireRange("HMM", "restarts", restarts, 1, kMostFits);
  detail::requireRange("HMM", "the number of fits", static_cast<double>(states.size()) * restarts,
                       1, kMostFits);
  const Corpus corpus(observations, lengths, model_, stream);
  detail::require(corpus.frames() > 0, "HMM: observations is empty, so there is nothing to learn");
  double numbers = 0;
  for (const int count : states) {
    detail::requireRange("HMM", "states", count, 1, kMaxStates);
    detail::require(count == model_.states || model_.emission != Emission::Supplied,
                    "HMM: supplied log-likelihoods fix the number of states");
    numbers += 1.0 * restarts * count *
               (count + 1.0 * model_.mixtures * model_.covarianceWidth(corpus.block().cols));
  }
  detail::requireRange("HMM", "the number of parameters in all fits", numbers, 1, kMostNumbers);
  std::vector<Fit> fits = fitEach(corpus, states, restarts, stream);
  const auto loss = [&](const Fit& fit) {
    return criterion == Criterion::Aic   ? fit.aic
           : criterion == Criterion::Bic ? fit.bic
                                         : -fit.logLikelihood;
  };
  std::stable_sort(fits.begin(), fits.end(),
                   [&](const Fit& a, const Fit& b) { return loss(a) < loss(b); });
  return fits;
}

// The parameters and the memory budget of any HMM, which are all that scoring needs.
HiddenMarkovModel scorerFrom(const HMM& model) {
  HiddenMarkovModel copy(makeModel(model.getStates(), model.getEmission(), model.getMixtures(),
                                   HMM::Topology::Ergodic));
  copy.setParameters(model.getParameters());
  copy.setMemoryBudget(model.getMemoryBudget());
  return copy;
}

}  // namespace
}  // namespace hmm

cv::Ptr<HMM> HMM::create(int states, Emission emission, int mixtures, Topology topology) {
  const auto model =
      cv::makePtr<hmm::HiddenMarkovModel>(hmm::makeModel(states, emission, mixtures, topology));
  if (topology == Topology::LeftToRight) model->setInitialization(Initialization::Segments);
  return model;
}

cv::Ptr<HMM> HMM::load(const std::string& path) {
  cv::Ptr<HMM> model = create(1);
  detail::loadAlgorithm(*model, path);
  return model;
}

void HMM::scoreEach(const std::vector<cv::Ptr<HMM>>& models, cv::InputArray observations,
                    cv::InputArray lengths, cv::OutputArray scores, Stream& stream) {
  std::vector<hmm::Model> all;
  for (const cv::Ptr<HMM>& model : models) {
    detail::require(model != nullptr, "HMM: models[", all.size(), "] is null");
    const hmm::Model& added = all.emplace_back(hmm::scorerFrom(*model).ready());
    detail::require(
        added.columns() == all[0].columns() &&
            (added.isGaussian() ? all[0].isGaussian() : added.emission == all[0].emission),
        "HMM: models[", all.size() - 1, "] takes other observations than models[0]");
  }
  cv::Mat table;
  if (!all.empty()) {
    const hmm::Corpus corpus(observations, lengths, all[0], stream);
    if (corpus.frames() > 0)
      table = hmm::scorerFrom(*models[0]).engineFor(corpus, stream)->run(all, {}).t();
  }
  detail::deliver(table, scores, stream, "HMM: scores");
}

}  // namespace annex
