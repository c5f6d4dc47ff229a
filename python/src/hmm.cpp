#include <annex/hmm_gpu.hpp>

#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

// Parameters and counts pass as lists in this order.
enum class Parameter { Start, Transitions, Symbols, Weights, Means, Covariances };
constexpr std::array kUpdates{HMM::UpdateStart,   HMM::UpdateTransitions, HMM::UpdateSymbols,
                              HMM::UpdateWeights, HMM::UpdateMeans,       HMM::UpdateCovariances};
constexpr std::array kParameters{&HMM::Parameters::start,   &HMM::Parameters::transitions,
                                 &HMM::Parameters::symbols, &HMM::Parameters::weights,
                                 &HMM::Parameters::means,   &HMM::Parameters::covariances};
constexpr std::array kCounts{&HMM::Statistics::start, &HMM::Statistics::transitions,
                             &HMM::Statistics::symbols, &HMM::Statistics::weights};

template <typename Owner, size_t N>
std::vector<Array> listOf(const Owner& owner, const std::array<cv::Mat Owner::*, N>& members) {
  std::vector<Array> arrays;
  arrays.reserve(N);
  for (const auto member : members) arrays.push_back(Queue().give(owner.*member));
  return arrays;
}

// The package makes one for each call.
class Model {
 public:
  Model(int states, HMM::Emission emission, int mixtures, const std::vector<const Array*>& given)
      : model_(HMM::create(states, emission, mixtures)) {
    setParameters(given);
  }

  void setParameters(const std::vector<const Array*>& given) {
    HMM::Parameters parameters;
    for (size_t i = 0; i < kParameters.size(); ++i) parameters.*kParameters[i] = given.at(i)->host;
    model_->setParameters(parameters);
  }
  std::vector<Array> parameters() const { return listOf(model_->getParameters(), kParameters); }

  // `floor` 0 keeps the relative floor.
  void initialize(const Array& frames, const Array& lengths, int updates, int symbols, double floor,
                  int seed, Queue& queue) {
    model_->setUpdates(updates);
    model_->setSymbolCount(symbols);
    model_->setSeed(seed);
    if (floor != 0) model_->setVarianceFloor(floor);
    model_->initialize(frames.in(), lengths.in(), queue.stream());
  }

  // `reporter` decides when training has converged.
  void fit(const Array& frames, const Array& lengths, int iterations, const Reporter& reporter,
           Queue& queue) {
    model_->setTermCriteria({cv::TermCriteria::COUNT, iterations, 0});
    watch(reporter, [&](const ProgressCallback& report) {
      model_->setProgressCallback(report);
      return model_->fit(frames.in(), lengths.in(), queue.stream());
    });
  }

  // One iteration. Returns the log-likelihood before it, and the counts.
  std::pair<double, std::vector<Array>> step(const Array& frames, const Array& lengths,
                                             Queue& queue) {
    const HMM::Statistics counts = model_->expect(frames.in(), lengths.in(), queue.stream());
    if (counts.logLikelihood == -HUGE_VAL)
      throw nb::value_error("a sequence is impossible under the model, so it cannot be trained on");
    model_->maximize(counts);
    return {counts.logLikelihood, listOf(counts, kCounts)};
  }

  double score(const Array& frames, const Array& lengths, Queue& queue) const {
    return model_->score(frames.in(), lengths.in(), cv::noArray(), queue.stream());
  }

  std::pair<double, Array> posteriors(const Array& frames, const Array& lengths, bool filters,
                                      Queue& queue) const {
    Array table = queue.output();
    const double total =
        filters ? model_->filter(frames.in(), lengths.in(), table.out(), queue.stream())
                : model_->posteriors(frames.in(), lengths.in(), table.out(), queue.stream());
    return {total, table};
  }

  std::pair<double, Array> decode(const Array& frames, const Array& lengths, Queue& queue) const {
    Array states = queue.output();
    const double total =
        model_->decode(frames.in(), lengths.in(), states.out(), cv::noArray(), queue.stream());
    return {total, states};
  }

  // The frames as doubles, and the states.
  std::pair<Array, Array> sample(int length, int seed) const {
    Array frames;
    Array states;
    Stream cpu(Backend::CPU);
    model_->sample(std::vector{length}, seed, frames.host, states.host, cpu);
    frames.host.convertTo(frames.host, CV_64F);
    return {frames, states};
  }

 private:
  cv::Ptr<HMM> model_;
};

}  // namespace

void bindHmm(nb::module_& module) {
  nb::enum_<HMM::Emission>(module, "Emission")
      .value("CATEGORICAL", HMM::Emission::Categorical)
      .value("DIAGONAL", HMM::Emission::Diagonal)
      .value("FULL", HMM::Emission::Full)
      .value("POISSON", HMM::Emission::Poisson)
      .value("TIED", HMM::Emission::Tied)
      .value("SPHERICAL", HMM::Emission::Spherical);
  nb::enum_<Parameter>(module, "Parameter", nb::is_arithmetic())
      .value("START", Parameter::Start)
      .value("TRANSITIONS", Parameter::Transitions)
      .value("SYMBOLS", Parameter::Symbols)
      .value("WEIGHTS", Parameter::Weights)
      .value("MEANS", Parameter::Means)
      .value("COVARIANCES", Parameter::Covariances);
  module.def("update_flag", [](size_t parameter) -> int { return kUpdates.at(parameter); });
  nb::class_<Model>(module, "Hmm")
      .def(nb::init<int, HMM::Emission, int, const std::vector<const Array*>&>())
      .def("set_parameters", &Model::setParameters)
      .def("parameters", &Model::parameters)
      .def("initialize", &Model::initialize, WithoutGil())
      .def("fit", &Model::fit, WithoutGil())
      .def("step", &Model::step, WithoutGil())
      .def("score", &Model::score, WithoutGil())
      .def("posteriors", &Model::posteriors, WithoutGil())
      .def("decode", &Model::decode, WithoutGil())
      .def("sample", &Model::sample, WithoutGil());
}

}  // namespace annex::python
