// By getopt, as in grep, because CLI11 would take the pattern or path [a,b] for a list.
#include "search/options.hpp"

#include <getopt.h>

#include <iostream>
#include <stdexcept>

namespace annex::samples {
namespace {

constexpr const char* kHelp = R"(Prints OFFSET:PATTERN for every match.
Usage: annex_search [OPTIONS] [PATH...]

A path is a file, a device or a folder; - or none is the standard input.

  -e, --text TEXT     Text to find
  -x, --hex HEX       Bytes to find, such as 'FF D8 FF E?'
  -f, --file FILE     A pattern per line: text, or hex: and bytes
  -i, --ignore-case   ASCII letters of text match in either case
      --utf16         Text also matches as UTF-16LE and UTF-16BE
  -c, --count         Print only the number of matches
      --json          Print a JSON object per line
  -h, --help          Print this

ANNEX_BACKEND=cuda or cpu chooses the back end.
)";

constexpr option kLongOptions[] = {{"text", required_argument, nullptr, 'e'},
                                   {"hex", required_argument, nullptr, 'x'},
                                   {"file", required_argument, nullptr, 'f'},
                                   {"ignore-case", no_argument, nullptr, 'i'},
                                   {"utf16", no_argument, nullptr, 'u'},
                                   {"count", no_argument, nullptr, 'c'},
                                   {"json", no_argument, nullptr, 'j'},
                                   {"help", no_argument, nullptr, 'h'},
                                   {}};

}  // namespace

std::optional<SearchOptions> parseSearchOptions(int argc, char** argv) {
  SearchOptions options;
  for (int code = 0; (code = getopt_long(argc, argv, ":e:x:f:ich", kLongOptions, nullptr)) >= 0;) {
    if (code == 'e') options.texts.emplace_back(optarg);
    if (code == 'x') options.hexes.emplace_back(optarg);
    if (code == 'f') options.lists.emplace_back(optarg);
    options.ignoreCase |= code == 'i';
    options.utf16 |= code == 'u';
    options.count |= code == 'c';
    options.json |= code == 'j';
    if (code == 'h') {
      std::cout << kHelp;
      return std::nullopt;
    }
    if (code != '?' && code != ':') continue;
    const std::string name =
        code == '?' && optopt != 0 ? std::string{'-', static_cast<char>(optopt)} : argv[optind - 1];
    throw std::runtime_error(name + (code == '?' ? " is no option" : " needs a value") +
                             "; see --help");
  }
  options.paths.assign(argv + optind, argv + argc);
  if (options.paths.empty()) options.paths = {"-"};
  return options;
}

}  // namespace annex::samples
