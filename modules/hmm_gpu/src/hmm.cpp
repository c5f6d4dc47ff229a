#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/parallel_for.hpp>

#include "training/baum_welch.hpp"
#include "training/initializer.hpp"

namespace annex {
namespace hmm {
namespace {

using detail::deliver;
using detail::require;

class HiddenMarkovModel final : public HMM {
 public:
  explicit HiddenMarkovModel(Model model) : model_(std::move(model)) {}

  void initialize(cv::InputArray observations, cv::InputArray lengths, Stream& stream) override {
    model_ = initialized(model_, training_, Corpus(observations, lengths, model_, stream));
  }

  std::vector<double> fit(cv::InputArray observations, cv::InputArray lengths,
                          Stream& stream) override {
    const Corpus corpus(observations, lengths, model_, stream);
    std::vector<Model> models{initialized(model_, training_, corpus)};
    const ProgressCallback keep = [&](const ProgressReport& report) {
      model_ = models[0];
      return !progress_ || progress_(report);
    };
    History history =
        train(models, training_, *engineFor(corpus, stream), corpus.frames(), keep)[0];
    model_ = models[0];
    return history;
  }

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
      models[i] = initialize(models[i], i % restarts);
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

  const Model& model() const { return model_; }
  const Training& training() const { return training_; }

  const Model& ready() const {
    require(model_.isComplete(), "HMM: the model has no ",
            model_.isGaussian() ? "means or no covariances"
            : model_.hasMeans() ? "means"
                                : "symbols",
            " yet; call fit, initialize or setParameters");
    return model_;
  }

  std::unique_ptr<Engine> engineFor(const Corpus& corpus, [[maybe_unused]] Stream& stream) const {
#ifdef ANNEX_WITH_CUDA
    if (stream.backend() == Backend::CUDA) return makeCudaEngine(corpus, budget_, stream);
#endif
    return makeCpuEngine(corpus);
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

template <typename Base>
auto& implOf(Base& model) {
  using Impl =
      std::conditional_t<std::is_const_v<Base>, const HiddenMarkovModel, HiddenMarkovModel>;
  auto* impl = dynamic_cast<Impl*>(&model);
  if (impl == nullptr) detail::reject("HMM: this needs a model from HMM::create or HMM::load");
  return *impl;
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

std::vector<HMM::Fit> HMM::select(cv::InputArray observations, cv::InputArray lengths,
                                  const std::vector<int>& states, int restarts, Criterion criterion,
                                  Stream& stream) const {
  constexpr int kMostFits = 1 << 16;
  constexpr int kMostNumbers = 1 << 28;
  const hmm::Model& own = hmm::implOf(*this).model();
  detail::requireRange("HMM", "criterion", static_cast<int>(criterion), 0, 2);
  detail::requireRange("HMM", "restarts", restarts, 1, kMostFits);
  detail::requireRange("HMM", "the number of fits", static_cast<double>(states.size()) * restarts,
                       1, kMostFits);
  const hmm::Corpus corpus(observations, lengths, own, stream);
  detail::require(corpus.frames() > 0, "HMM: observations is empty, so there is nothing to learn");
  double numbers = 0;
  for (const int count : states) {
    detail::requireRange("HMM", "states", count, 1, hmm::kMaxStates);
    detail::require(count == own.states || own.emission != Emission::Supplied,
                    "HMM: supplied log-likelihoods fix the number of states");
    numbers += 1.0 * restarts * count *
               (count + 1.0 * own.mixtures * own.covarianceWidth(corpus.block().cols));
  }
  detail::requireRange("HMM", "the number of parameters in all fits", numbers, 1, kMostNumbers);
  std::vector<Fit> fits = hmm::implOf(*this).fitEach(corpus, states, restarts, stream);
  const auto loss = [&](const Fit& fit) {
    return criterion == Criterion::Aic   ? fit.aic
           : criterion == Criterion::Bic ? fit.bic
                                         : -fit.logLikelihood;
  };
  std::stable_sort(fits.begin(), fits.end(),
                   [&](const Fit& a, const Fit& b) { return loss(a) < loss(b); });
  return fits;
}

void HMM::scoreEach(const std::vector<cv::Ptr<HMM>>& models, cv::InputArray observations,
                    cv::InputArray lengths, cv::OutputArray scores, Stream& stream) {
  std::vector<hmm::Model> all;
  for (const cv::Ptr<HMM>& model : models) {
    detail::require(model != nullptr, "HMM: models[", all.size(), "] is null");
    const hmm::Model& added = all.emplace_back(hmm::implOf(*model).ready());
    detail::require(
        added.columns() == all[0].columns() &&
            (added.isGaussian() ? all[0].isGaussian() : added.emission == all[0].emission),
        "HMM: models[", all.size() - 1, "] takes other observations than models[0]");
  }
  cv::Mat table;
  if (!all.empty()) {
    const hmm::Corpus corpus(observations, lengths, all[0], stream);
    if (corpus.frames() > 0)
      table = hmm::implOf(*models[0]).engineFor(corpus, stream)->run(all, {}).t();
  }
  detail::deliver(table, scores, stream, "HMM: scores");
}

double HMM::filter(cv::InputArray observations, cv::InputArray lengths,
                   cv::OutputArray probabilities, Stream& stream) const {
  const auto& model = hmm::implOf(*this);
  return model.runPerFrame(hmm::Corpus(observations, lengths, model.ready(), stream),
                           hmm::Task::Filter, probabilities, cv::noArray(), stream);
}

void HMM::setRelativeVarianceFloor(double share) { hmm::implOf(*this).setFloor(share, true); }
bool HMM::isVarianceFloorRelative() const { return hmm::implOf(*this).training().floorIsRelative; }

}  // namespace annex
