// The parts of cvannex._core. It is private: the package checks the arguments and shapes the
// results.
#pragma once

#include <nanobind/nanobind.h>

namespace annex::python {

void bindArrays(nanobind::module_& module);
void bindFeatures(nanobind::module_& module);
void bindCorners(nanobind::module_& module);
void bindObjects(nanobind::module_& module);
void bindMatchers(nanobind::module_& module);
void bindGeometry(nanobind::module_& module);
void bindPose(nanobind::module_& module);
void bindBundle(nanobind::module_& module);
void bindCollection(nanobind::module_& module);
void bindReconstruction(nanobind::module_& module);
void bindHmm(nanobind::module_& module);
void bindLinalg(nanobind::module_& module);
void bindSearch(nanobind::module_& module);
void bindOptim(nanobind::module_& module);

}  // namespace annex::python
