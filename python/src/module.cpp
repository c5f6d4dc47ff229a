#include "module.hpp"

#include <regex>

#include "arrays.hpp"

namespace annex::python {
namespace {

// The modules give a size as OpenCV does, width first, and name types as OpenCV does. A message
// that quotes a pattern or a path is left alone.
std::string inNumpyTerms(const std::string& message) {
  if (message.find_first_of("/\"") != std::string::npos || message.find(" '") != std::string::npos)
    return message;
  static const std::regex kSize(R"((is|be|at|of) (\d+)x(\d+)\b)");
  std::string text = std::regex_replace(message, kSize, "$1 ($3, $2)");
  for (const auto& [ours, theirs] : {std::pair("CV_8U", "uint8"),
                                     {"CV_32S", "int32"},
                                     {"CV_32F", "float32"},
                                     {"CV_64F", "float64"}})
    text = std::regex_replace(text, std::regex(std::string(ours) + R"((C1)?\b)"), theirs);
  return text;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const cv::Exception& error) {
    PyObject* type = PyExc_ValueError;
    if (error.code == cv::Error::StsNoMem) type = PyExc_MemoryError;
    if (error.code == cv::Error::GpuNotSupported || error.code == cv::Error::GpuApiCallError)
      type = PyExc_RuntimeError;
    // Unlike PyErr_SetString, this takes a file name that is not UTF-8.
    PyErr_Format(type, "%s", inNumpyTerms(error.err).c_str());
  }
}

void bindCore(nb::module_& module) {
  // Objects that are alive at exit, such as those of daemon threads, are not leaks.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = ANNEX_PYTHON_VERSION;
  module.def("uses_cuda", [] { return getDefaultBackend() == Backend::CUDA; }, WithoutGil());
  module.def(
      "use_cuda", [](bool uses) { setDefaultBackend(uses ? Backend::CUDA : Backend::CPU); },
      WithoutGil());
  module.def("device_count", &getCudaEnabledDeviceCount, WithoutGil());
  module.def("unavailable_reason", &getCudaUnavailableReason, WithoutGil());
  module.def("trim_memory", [] { Stream::Null().trimMemory(); }, WithoutGil());
}

}  // namespace
}  // namespace annex::python

NB_MODULE(_core, module) {
  using namespace annex::python;
  for (const auto bind : {bindCore, bindArrays, bindObjects, bindFeatures, bindCorners,
                          bindMatchers, bindGeometry, bindPose, bindBundle, bindCollection,
                          bindReconstruction, bindHmm, bindLinalg, bindSearch, bindOptim})
    bind(module);
}
