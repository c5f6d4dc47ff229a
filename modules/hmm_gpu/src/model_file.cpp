// The saved form of a model, format version 2. Version 1 lacks the relative variance floor, the
// topology and the emissions from Poisson on.
#include <annex/detail/storage.hpp>

#include "model.hpp"

namespace annex::hmm {
namespace {

using detail::require;

constexpr int kFormatVersion = 2;

template <typename Settings, typename Visit>
void forSettings(Settings& training, Visit visit) {
  visit("termType", training.criteria.type);
  visit("maxIterations", training.criteria.maxCount);
  visit("epsilon", training.criteria.epsilon);
  visit("initialization", training.initialization);
  visit("symbolCount", training.symbolCount);
  visit("seed", training.seed);
  visit("updates", training.updates);
  visit("varianceFloor", training.varianceFloor);
  visit("floorIsRelative", training.floorIsRelative);
  visit("startPrior", training.priors.start);
  visit("transitionsPrior", training.priors.transitions);
  visit("symbolsPrior", training.priors.symbols);
  visit("weightsPrior", training.priors.weights);
  visit("framesPrior", training.priors.frames);
}

// OpenCV's own reader would allocate whatever size a damaged file states.
cv::Mat readMatrix(const cv::FileNode& map, const char* key) {
  const cv::FileNode node = map[key];
  if (node.empty()) return {};
  require(node.isMap() && node["rows"].isInt() && node["cols"].isInt() && !node["data"].empty(),
          "HMM: the stored ", key, " is not a matrix");
  const int rows = node["rows"];
  const int cols = node["cols"];
  const cv::FileNode data = node["data"];
  require(rows > 0 && cols > 0 && data.size() == static_cast<size_t>(rows) * cols,
          "HMM: the stored ", key, " has ", data.size(), " values but ", rows, " rows of ", cols);
  cv::Mat matrix(rows, cols, CV_64F);
  int index = 0;
  for (const cv::FileNode value : data) {
    require(value.isReal() || value.isInt(), "HMM: the stored ", key, "(", index / cols, ", ",
            index % cols, ") is not a number");
    matrix.ptr<double>()[index++] = value.real();
  }
  return matrix;
}

}  // namespace

void writeModel(cv::FileStorage& storage, const Model& model, const Training& training) {
  const auto write = [&](const char* key, auto value) {
    detail::writeSetting(storage, key, value);
  };
  const auto writeMatrix = [&](const char* key, const cv::Mat& matrix) {
    if (storage.isOpened() && !matrix.empty()) storage << key << matrix;
  };
  write("formatVersion", kFormatVersion);
  write("states", model.states);
  write("emission", model.emission);
  write("mixtures", model.mixtures);
  write("topology", model.topology);
  write("hasOwnTransitions", model.hasOwnTransitions);
  forSettings(training, write);
  writeMatrix("spreads", model.spreads);
  writeMatrix("meanPrior", training.priors.mean);
  writeMatrix("variancePrior", training.priors.variance);
  // The transitions come last and are required, which shows that the file was not cut short.
  for (const NamedParameter& named : kParameters) writeMatrix(named.name, model.*named.member);
}

std::pair<Model, Training> readModel(const cv::FileNode& map) {
  require(map.isMap(), "HMM: the stored model is not a map");
  detail::requireFormatUpTo(map, "HMM", kFormatVersion);
  for (const char* key : {"states", "emission", "mixtures", "start", "transitions"})
    require(!map[key].empty(), "HMM: the stored model has no ", key);
  const auto read = [&](const char* key, auto& value) {
    detail::readSetting(map, "HMM", key, value);
  };
  Model stored;
  read("states", stored.states);
  read("emission", stored.emission);
  read("mixtures", stored.mixtures);
  require(!stored.hasMeans() || !map["weights"].empty(), "HMM: the stored model has no weights");
  Training training;
  training.floorIsRelative = false;
  forSettings(training, read);
  if (training.initialization == HMM::Initialization::Segments)
    stored.topology = HMM::Topology::LeftToRight;
  read("topology", stored.topology);
  training.priors.mean = readMatrix(map, "meanPrior");
  training.priors.variance = readMatrix(map, "variancePrior");
  for (const NamedParameter& named : kParameters)
    stored.*named.member = readMatrix(map, named.name);
  Model model = withParameters(
      makeModel(stored.states, stored.emission, stored.mixtures, stored.topology), stored);
  read("hasOwnTransitions", model.hasOwnTransitions);
  model.spreads = checkedSpreads(readMatrix(map, "spreads"), model);
  return {model, checked(training, model.emission)};
}

}  // namespace annex::hmm
