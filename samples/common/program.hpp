// How every sample program starts and ends.
#pragma once

#include <functional>

#include <CLI/CLI.hpp>

#include "common/terminal.hpp"

namespace annex::samples {

// A line on standard error, after the name that runGuarded() was given.
void warn(const std::string& message);

// Calls `body` and reports what it throws. Returns its exit code, 1 after an error or 2 after wrong
// usage.
int runGuarded(const char* name, const std::function<int()>& body);

// The same after parsing the command line, to which `declare` adds the options.
int runProgram(const char* name, const char* description, int argc, char** argv,
               const std::function<void(CLI::App&)>& declare, const std::function<int()>& body);

}  // namespace annex::samples
