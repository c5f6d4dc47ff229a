#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace annex::apps {

struct SearchOptions {
  std::vector<std::string> texts;
  std::vector<std::string> hexes;
  std::vector<std::string> lists;
  std::vector<std::string> paths;  // never empty
  bool ignoreCase = false;
  bool utf16 = false;
  bool count = false;
  bool json = false;
  bool summary = false;
  bool raw = false;
  bool skipErrors = false;
  uint64_t alignment = 1;
  std::optional<size_t> context;
};

// Returns nothing if it has printed the help or the version.
std::optional<SearchOptions> parseSearchOptions(int argc, char** argv);

}  // namespace annex::apps
