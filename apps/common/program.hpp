// Parses a program's command line. CLI11 is slow to compile, so include this only to declare flags.
#pragma once

#include <functional>

#include <CLI/CLI.hpp>

#include "common/terminal.hpp"

namespace annex::apps {

// runGuarded() after parsing the command line, to which `declare` adds the options. Wrong usage
// gives the exit code 2.
int runProgram(const char* name, const char* description, int argc, char** argv,
               const std::function<void(CLI::App&)>& declare, const std::function<int()>& body);

// An option that takes one of the names.
template <typename T>
void addChoice(CLI::App& app, const std::string& option, T& value,
               const std::map<std::string, T>& names, const std::string& help) {
  app.add_option_function<std::string>(
         option, [&value, names](const std::string& name) { value = names.at(name); }, help)
      ->check(CLI::IsMember(names));
}

}  // namespace annex::apps
