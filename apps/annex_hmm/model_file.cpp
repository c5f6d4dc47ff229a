#include "annex_hmm/model_file.hpp"

namespace annex::apps {
namespace {

// cv::FileStorage does not bring every string back as it was, so some bytes are stored as %xx.
Fields escaped(const Fields& names) {
  Fields all;
  for (const std::string& name : names) {
    std::string& stored = all.emplace_back();
    for (const char letter : name) {
      const auto byte = static_cast<unsigned char>(letter);
      stored += std::isalnum(byte) != 0 || letter == '_' || letter == ' '
                    ? std::string(1, letter)
                    : cv::format("%%%02x", byte);
    }
  }
  return all;
}

Fields unescaped(const cv::FileNode& list) {
  Fields all;
  for (const cv::FileNode node : list) {
    const std::string stored = node.string();
    std::string& name = all.emplace_back();
    for (size_t i = 0; i < stored.size(); ++i) {
      const bool coded = stored[i] == '%' && i + 2 < stored.size();
      name += coded ? static_cast<char>(std::strtol(stored.substr(i + 1, 2).c_str(), nullptr, 16))
                    : stored[i];
      i += coded ? 2 : 0;
    }
  }
  return all;
}

}  // namespace

ModelFile ModelFile::load(const Path& path) {
  ModelFile file{HMM::load(path.string()), {}};
  const cv::FileStorage storage = readStorage(path);
  const HMM::Emission emission = file.model->getEmission();
  const Fields sequenceColumn = unescaped(storage["sequenceColumn"]);
  file.schema = {emission == HMM::Emission::Categorical ? Schema::Values::Symbols
                 : emission == HMM::Emission::Poisson   ? Schema::Values::Counts
                                                        : Schema::Values::Numbers,
                 sequenceColumn.empty() ? "" : sequenceColumn[0], unescaped(storage["features"]),
                 unescaped(storage["alphabet"]), true};
  return file;
}

void ModelFile::save(const Path& path) const {
  writeStorage(path, [&](cv::FileStorage& storage) {
    // The names come first, so that a file cut short cannot open without them.
    storage << "features" << escaped(schema.features);
    if (!schema.alphabet.empty()) storage << "alphabet" << escaped(schema.alphabet);
    if (!schema.sequenceColumn.empty())
      storage << "sequenceColumn" << escaped({schema.sequenceColumn});
    storage << model->getDefaultName() << "{";
    model->write(storage);
    storage << "}";
  });
}

}  // namespace annex::apps
