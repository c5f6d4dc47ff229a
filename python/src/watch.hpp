// Reports the progress of work that runs without the GIL.
#pragma once

#include <exception>

#include "arrays.hpp"

namespace annex::python {

using Reporter = nb::typed<nb::callable, bool(int64_t, int64_t, double, const char*)>;

// Calls `work` with a ProgressCallback. Python handles signals while it runs `reporter`, so Ctrl-C
// arrives as an exception from that. The work is then cancelled in its ordinary way, which keeps
// what is done, and the exception is thrown afterwards.
template <typename Work>
auto watch(const Reporter& reporter, const Work& work) {
  std::exception_ptr error;
  auto result = work(ProgressCallback([&](const ProgressReport& report) {
    const nb::gil_scoped_acquire gil;
    try {
      return !error && reporter(report.done, report.total, report.value, report.unit).is(Py_True);
    } catch (const nb::python_error&) {
      error = std::current_exception();
      return false;
    }
  }));
  if (error) std::rethrow_exception(error);
  return result;
}

}  // namespace annex::python
