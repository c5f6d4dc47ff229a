// The optimisers' settings: their checks, their file, and the problem that they make.
#pragma once

#include "problem.hpp"

namespace annex::optim {

using Strategy = DifferentialEvolution::Strategy;

constexpr double kUsualDither = 0.5;

// The options of all five optimisers. Each class exposes only those that it uses.
struct Options {
  cv::TermCriteria criteria{cv::TermCriteria::EPS, 0, 1e-12};
  std::vector<double> lower;
  std::vector<double> upper;
  int population = 0;
  int runs = 1;
  int seed = 0;
  bool polishes = false;
  std::vector<int> integers;
  Strategy strategy = Strategy::LShade;
  double weight = 0.5;
  double dither = 0;
  double crossover = 0.9;
  int localSteps = 40;
  double memoryRate = 0;
  double pitchRate = 0.3;
  int lifetime = 5;
  double dispersalRate = 0.25;
  double swarming = 0.1;
  double stepSize = 0.2;
  int restarts = -1;

  bool uses(int criterion) const { return (criteria.type & criterion) != 0; }
};

// Which optimiser they belong to.
struct Owner {
  const char* name;
  Method method;
};

void requireValid(const Options& options, const Owner& owner);
void write(cv::FileStorage& storage, const Options& options, const Owner& owner);
// What the file lacks stays as it is.
void read(const cv::FileNode& map, Options& options, const Owner& owner);

// `guesses` has points one after another.
Problem problemOf(const Options& options, const Owner& owner, int dims, int type,
                  std::vector<double> guesses);

// Moves a value back inside its bounds if rounding it to float has put it outside.
void roundInward(cv::Mat_<float> point, const Options& options);

}  // namespace annex::optim
