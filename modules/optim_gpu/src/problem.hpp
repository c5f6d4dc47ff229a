// A search's settings, checked and with the defaults filled in.
#pragma once

#include "functions.hpp"

namespace annex::optim {

struct Problem {
  std::string owner;
  Settings settings;
  int type;
  bool polishes;
  std::vector<double> lower;  // a value per dimension
  std::vector<double> upper;
  std::vector<int> isInteger;   // the same, or empty if none is
  std::vector<double> guesses;  // points, one after another
};

// driver.cpp
std::vector<GlobalOptimizer::Result> solve(const Problem& problem, const Function& function,
                                           const std::vector<cv::Ptr<Function>>& constraints,
                                           const ProgressCallback& progress, Stream& stream);

// session.cpp
cv::Ptr<OptimizerSession> startSession(const Problem& problem, Stream& stream);

}  // namespace annex::optim
