// Bundle adjustment by Ceres, with automatic derivatives.
#pragma once

#include "support/bundle_problem.hpp"

namespace annex::test {

// Returns the cost at the end, which is when that is at most `enough`, or falls no further.
double adjustWithCeres(BundleProblem problem, const BundleOptions& options, double enough = 0);

}  // namespace annex::test
