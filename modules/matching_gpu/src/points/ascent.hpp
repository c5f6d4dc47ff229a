// A search among whole assignments, on the host. The relaxed solvers often go astray when most of
// the query points are outliers, since wrong triples then outnumber the right ones by far.
#pragma once

#include "points/engine.hpp"

namespace annex::tensor {

// Climbs from `partners`, and from the best placements of the reference set by a similarity, to the
// assignment whose triangles keep their shapes best.
PointResult ascend(const PointProblem& problem, const std::vector<int>& partners);

}  // namespace annex::tensor
