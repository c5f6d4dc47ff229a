#include "hmm/sequences.hpp"

#include <cfloat>
#include <iostream>
#include <unordered_map>

#include "common/program.hpp"

namespace annex::samples {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 30;

// cv::FileStorage does not bring every string back as it was.
std::string storedName(const std::string& name) {
  std::string stored;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    stored += std::isalnum(byte) != 0 || letter == '_' || letter == ' '
                  ? std::string(1, letter)
                  : cv::format("%%%02x", byte);
  }
  return stored;
}

// Fills `features` if it is empty, and returns their columns.
std::vector<size_t> chooseColumns(const Fields& header, Fields& features) {
  Fields names;
  std::transform(header.begin(), header.end(), std::back_inserter(names), storedName);
  // pandas and R write their row numbers first, without a name; pandas reads that back with one.
  if (features.empty()) {
    for (size_t i = names[0].empty() ? 1 : 0; i < names.size(); ++i) {
      if (names[i] != "sequence" && header[i].rfind("unnamed: ", 0) != 0)
        features.push_back(names[i]);
    }
  }
  if (features.empty()) throw std::runtime_error("there is no column beside sequence");
  std::unordered_multimap<std::string, size_t> places;
  for (size_t column = 0; column < names.size(); ++column) places.emplace(names[column], column);
  std::vector<size_t> columns;
  for (const std::string& name : features) {
    if (name.empty()) throw std::runtime_error("a column has no name");
    const size_t count = places.count(name);
    if (count == 0) throw std::runtime_error("the model needs a column " + shownName(name));
    if (count > 1) throw std::runtime_error("the header has " + shownName(name) + " twice");
    columns.push_back(places.find(name)->second);
  }
  return columns;
}

}  // namespace

std::string shownName(const std::string& stored) {
  std::string name;
  for (size_t i = 0; i < stored.size(); ++i) {
    const bool coded = stored[i] == '%' && i + 2 < stored.size();
    name += coded ? static_cast<char>(std::strtol(stored.substr(i + 1, 2).c_str(), nullptr, 16))
                  : stored[i];
    i += coded ? 2 : 0;
  }
  return printable(name);
}

Sequences readSequences(const Path& path, HMM::Emission emission, const Fields& features) {
  const bool areSymbols = emission == HMM::Emission::Categorical;
  Sequences result{{}, {}, features, {}};
  size_t nameColumn = 0;
  std::vector<size_t> columns;
  std::unordered_map<std::string, size_t> places;
  std::vector<std::vector<double>> values;
  const auto onHeader = [&](const Fields& names) {
    nameColumn = columnOf(names, "sequence");
    columns = chooseColumns(names, result.features);
  };
  readTable(path, kMaxBytes, {"sequence"}, onHeader, [&](const TableRow& row) {
    const std::string& name = row.fields[nameColumn];
    if (name.empty()) throw std::runtime_error("sequence is empty");
    const auto [place, isNew] = places.emplace(name, values.size());
    if (isNew) {
      result.names.push_back(name);
      values.emplace_back();
    }
    for (const size_t column : columns) {
      const double value = row.number(column);
      if (std::abs(value) > FLT_MAX)
        throw std::runtime_error(row.fields[column] + " is too large for a float");
      if (areSymbols && (value < 0 || value >= 1 << 20 || value != std::floor(value)))
        throw std::runtime_error(row.fields[column] +
                                 " is not a symbol: 0, 1, 2 and so on below 2^20");
      values[place->second].push_back(value);
    }
  });
  if (values.empty()) throw std::runtime_error(path.string() + ": has no rows below its header");
  for (const std::vector<double>& sequence : values) {
    result.lengths.push_back(static_cast<int>(sequence.size() / columns.size()));
    result.observations.push_back(cv::Mat(sequence).reshape(1, result.lengths.back()));
  }
  if (areSymbols && columns.size() > 1)
    throw std::runtime_error(path.string() + ": symbols take one column beside sequence");
  if (areSymbols) result.observations.convertTo(result.observations, CV_32S);
  return result;
}

void saveModel(const Path& path, const HMM& model, const Fields& features) {
  writeStorage(path, [&](cv::FileStorage& storage) {
    // The names come first, so that a file cut short cannot open without them.
    storage << "features" << features << model.getDefaultName() << "{";
    model.write(storage);
    storage << "}";
  });
}

Fields featuresOfModel(const Path& path) {
  const cv::FileStorage storage = readStorage(path);
  Fields features;
  for (const cv::FileNode name : storage["features"]) features.push_back(name.string());
  return features;
}

void TrainingOptions::declare(CLI::App& app) {
  app.add_option("data", data, "CSV with a sequence column and a column per feature")->required();
  app.add_option("-o,--output", output, "The model, as .yml, .xml or .json")->required();
  app.add_option("--states", states, "Hidden states")->required();
  app.add_option("--mixtures", mixtures, "Gaussians per state")->capture_default_str();
  app.add_option("--iterations", iterations, "Rounds of Baum-Welch")
      ->capture_default_str()
      ->check(CLI::Range(0, 1000000));
  app.add_option("--seed", seed, "For the first clustering")->capture_default_str();
  app.add_flag("--left-to-right", leftToRight, "Each state leads to itself or the next");
  app.add_flag("--categorical", categorical, "The one feature is a symbol: 0, 1, 2 and so on")
      ->excludes(app.add_flag("--full", full, "Full covariances, not diagonal ones"));
}

cv::Ptr<HMM> TrainingOptions::createModel() const {
  checkOutputs({output}, {data});
  requireStorageName(output);
  const HMM::Emission gaussian = full ? HMM::Emission::Full : HMM::Emission::Diagonal;
  cv::Ptr<HMM> model =
      HMM::create(states, categorical ? HMM::Emission::Categorical : gaussian, mixtures,
                  leftToRight ? HMM::Topology::LeftToRight : HMM::Topology::Ergodic);
  model->setSeed(seed);
  model->setTermCriteria({cv::TermCriteria::COUNT, iterations, 0});
  return model;
}

void showIteration(int64_t done, int64_t total, double logLikelihood) {
  std::cerr << "iteration " << done << " of " << total
            << cv::format(": log-likelihood %.10g\n", logLikelihood);
}

}  // namespace annex::samples
