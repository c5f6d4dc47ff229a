// A model's shape, parameters and training settings, and what makes them valid.
#pragma once

#include <array>

#include <annex/hmm_gpu.hpp>

#include "emission_math.hpp"

namespace annex::hmm {

using Emission = HMM::Emission;
using Parameters = HMM::Parameters;
using Statistics = HMM::Statistics;

constexpr int kMaxStates = 4096;
constexpr int kMaxSymbols = 1 << 20;
constexpr int kMaxFrames = 1 << 30;
// The scale that goes with such a variance is still a float.
constexpr double kLeastVariance = 1e-30;
constexpr double kLargestVariance = 1e76;
constexpr double kLeastRate = 1e-30;

struct NamedParameter {
  const char* name;
  cv::Mat Parameters::* member;
};

inline constexpr std::array<NamedParameter, 6> kParameters{{
    {"covariances", &Parameters::covariances},
    {"means", &Parameters::means},
    {"weights", &Parameters::weights},
    {"symbols", &Parameters::symbols},
    {"start", &Parameters::start},
    {"transitions", &Parameters::transitions},
}};

// The matrices are continuous. They are replaced, never written to, so copies can share them.
struct Model : Parameters {
  int states = 1;
  int mixtures = 1;
  Emission emission = Emission::Diagonal;
  HMM::Topology topology = HMM::Topology::Ergodic;
  bool hasOwnTransitions = false;  // they were set or trained, and are not the topology's
  cv::Mat spreads{};               // 1 x D, for a relative variance floor; empty until training

  bool hasMeans() const {
    return emission != Emission::Categorical && emission != Emission::Supplied;
  }
  bool isGaussian() const { return hasMeans() && emission != Emission::Poisson; }
  bool isFull() const { return emission == Emission::Full || emission == Emission::Tied; }
  Family family() const {
    return isFull()                         ? Family::Full
           : isGaussian()                   ? Family::Diagonal
           : emission == Emission::Poisson  ? Family::Poisson
           : emission == Emission::Supplied ? Family::Supplied
                                            : Family::Categorical;
  }
  // So many neighbouring components share a covariance.
  int tiedComponents() const {
    return emission != Emission::Tied ? 1 : mixtures > 1 ? mixtures : states;
  }
  bool isComplete() const;
  int components() const { return states * mixtures; }
  int dims() const { return means.cols; }
  int covarianceWidth(int features) const { return isFull() ? features * features : features; }
  // Of the observations; 0 while that is open.
  int columns() const;
};

struct Training {
  cv::TermCriteria criteria{cv::TermCriteria::COUNT | cv::TermCriteria::EPS, 100, 1e-4};
  HMM::Initialization initialization = HMM::Initialization::KMeans;
  int symbolCount = 0;
  int seed = 0;
  int updates = HMM::UpdateAll;
  HMM::Priors priors;
  double varianceFloor = 1e-6;
  bool floorIsRelative = true;
};

Model makeModel(int states, Emission emission, int mixtures, HMM::Topology topology);
// Throws if the model would be too large with so many features or symbols.
void requireRoomFor(const Model& model, int width);
// `model` with the matrices of `given` that are not empty. Throws if one is invalid.
Model withParameters(Model model, const Parameters& given);
// Throws if they are not a positive value per feature.
cv::Mat checkedSpreads(const cv::Mat& given, const Model& model);
// Throws if a setting is invalid. The result shares no matrix with the argument.
Training checked(Training training, Emission emission);

// model_file.cpp
void writeModel(cv::FileStorage& storage, const Model& model, const Training& training);
std::pair<Model, Training> readModel(const cv::FileNode& map);

// update.cpp
Statistics zeroStatistics(const Model& model);
Model maximized(Model model, const Training& training, const Statistics& statistics);

// sampling.cpp. `offsets` has the first frame of each sequence, and then the end.
void drawSequences(const Model& model, const std::vector<int>& offsets, int seed,
                   cv::Mat& observations, cv::Mat& states);

}  // namespace annex::hmm
