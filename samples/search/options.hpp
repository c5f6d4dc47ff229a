#pragma once

#include <optional>
#include <string>
#include <vector>

namespace annex::samples {

struct SearchOptions {
  std::vector<std::string> texts;
  std::vector<std::string> hexes;
  std::vector<std::string> lists;
  std::vector<std::string> paths;  // never empty
  bool ignoreCase = false;
  bool utf16 = false;
  bool count = false;
  bool json = false;
};

// Returns nothing if it has printed the help.
std::optional<SearchOptions> parseSearchOptions(int argc, char** argv);

}  // namespace annex::samples
