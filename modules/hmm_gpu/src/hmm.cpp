#include <climits>
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "engine.hpp"

namespace annex {
namespace hmm {
namespace {

using detail::deliver;
using detail::require;

double totalOf(const std::vector<double>& scores) {
  return std::accumulate(scores.begin(), scores.end(), 0.0);
}

class HiddenMarkovModel final : public HMM {
 public:
  explicit HiddenMarkovModel(Model model) : model_(std::move(model)) {}

  void initialize(cv::InputArray observations, cv::InputArray lengths, Stream& stream) override {
    model_ = initialized(model_, training_, Corpus(observations, lengths, model_, stream));
  }

  std::vector<double> fit(cv::InputArray observations, cv::InputArray lengths,
                          Stream& stream) override {
    const Corpus corpus(observations, lengths, model_, stream);
    Model model = initialized(model_, training_, corpus);
    const cv::TermCriteria criteria = training_.criteria;
    const int most = (criteria.type & cv::TermCriteria::COUNT) != 0 ? criteria.maxCount : 10000;
    const double least = (criteria.type & cv::TermCriteria::EPS) != 0 ? criteria.epsilon : 0;
    const std::unique_ptr<Engine> engine = engineFor(corpus, stream);
    std::vector<double> history;
    for (int done = 1; done <= most; ++done) {
      Statistics statistics = zeroStatistics(model);
      const std::vector<double> scores = engine->run(model, {Task::Count, &statistics, {}});
      const auto impossible = std::find(scores.begin(), scores.end(), -HUGE_VAL);
      require(impossible == scores.end(), "HMM: sequence ", impossible - scores.begin(),
              " is impossible under the model, so it cannot be trained on");
      history.push_back(totalOf(scores));
      model_ = model = maximized(model, training_, statistics);
      if (progress_ && !progress_({done, most, history.back()})) break;
      if (done > 1 && std::abs(history[done - 1] - history[done - 2]) < least * corpus.frames())
        break;
    }
    model_ = model;
    return history;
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
  Priors getPriors() const override { return checked(training_).priors; }
  void setVarianceFloor(double value) override { set(&Training::varianceFloor, value); }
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
  void clear() override { model_.symbols = model_.means = model_.covariances = cv::Mat(); }
  void write(cv::FileStorage& storage) const override { writeModel(storage, model_, training_); }
  void read(const cv::FileNode& map) override { std::tie(model_, training_) = readModel(map); }
  void save(const cv::String& path) const override { detail::saveAlgorithm(*this, path); }

 private:
  static constexpr size_t kLeastBudget = size_t{1} << 20;

  template <typename T>
  void set(T Training::* setting, const T& value) {
    Training changed = training_;
    changed.*setting = value;
    training_ = checked(changed);
  }

  const Model& ready() const {
    require(model_.isComplete(), "HMM: the model has no ",
            model_.isGaussian() ? "means or no covariances" : "symbols",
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
    std::vector<double> each;
    if (corpus.frames() > 0) each = engineFor(corpus, stream)->run(model_, request);
    deliver(detail::columnOf(each), scores, stream, "HMM: scores");
    return totalOf(each);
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

  Model model_;
  Training training_;
  size_t budget_ = size_t{8} << 30;
  ProgressCallback progress_;
};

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

}  // namespace annex
