// By getopt, as in grep, because CLI11 would take the pattern or path [a,b] for a list.
#include "annex_search/options.hpp"

#include <getopt.h>

#include <charconv>
#include <iostream>
#include <stdexcept>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

constexpr const char* kHelp = R"(Prints OFFSET:PATTERN for every match.
Usage: annex_search [OPTIONS] [PATH...]

A path is a file, a device or a folder; - or none is the standard input. An E01 image, or the
parts .001, .002 and so on of a split one, are searched as one disk.

  -e, --text TEXT     Text to find
  -x, --hex HEX       Bytes to find, such as 'FF D8 FF E?' or '4D 5A [2-64] (50 45 | 4E 45) ~00'
  -f, --file FILE     YARA rules, scalpel headers, or a pattern per line: text, or hex: and bytes
  -i, --ignore-case   Letters of text match in either case
      --utf16         Text also matches as UTF-16LE and UTF-16BE
      --align N       Only matches at a multiple of N bytes, such as 512
  -C, --context N     Show a hex dump from N bytes before each match to N after it
  -c, --count         Print only the number of matches
      --summary       Print only the number of matches of each pattern
      --json          Print a JSON object per line
      --raw           Search the bytes of each file, even if it is part of an image
      --skip-errors   Go on after a sector that cannot be read
  -h, --help          Print this
      --version       Print the version

The GPU is started when a search turns out to be long.
ANNEX_BACKEND=cuda or cpu chooses the back end.
)";

constexpr option kLongOptions[] = {{"text", required_argument, nullptr, 'e'},
                                   {"hex", required_argument, nullptr, 'x'},
                                   {"file", required_argument, nullptr, 'f'},
                                   {"ignore-case", no_argument, nullptr, 'i'},
                                   {"utf16", no_argument, nullptr, 'u'},
                                   {"count", no_argument, nullptr, 'c'},
                                   {"json", no_argument, nullptr, 'j'},
                                   {"align", required_argument, nullptr, 'a'},
                                   {"context", required_argument, nullptr, 'C'},
                                   {"summary", no_argument, nullptr, 's'},
                                   {"raw", no_argument, nullptr, 'r'},
                                   {"skip-errors", no_argument, nullptr, 'k'},
                                   {"help", no_argument, nullptr, 'h'},
                                   {"version", no_argument, nullptr, 'V'},
                                   {}};

uint64_t numberOf(const char* name, std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most)
    return value;
  throw std::runtime_error(std::string(name) + " must be a number from " + std::to_string(least) +
                           " to " + std::to_string(most));
}

}  // namespace

std::optional<SearchOptions> parseSearchOptions(int argc, char** argv) {
  SearchOptions options;
  for (int code = 0;
       (code = getopt_long(argc, argv, ":e:x:f:C:ich", kLongOptions, nullptr)) >= 0;) {
    if (code == 'e') options.texts.emplace_back(optarg);
    if (code == 'x') options.hexes.emplace_back(optarg);
    if (code == 'f') options.lists.emplace_back(optarg);
    options.ignoreCase |= code == 'i';
    options.utf16 |= code == 'u';
    options.count |= code == 'c';
    options.json |= code == 'j';
    options.summary |= code == 's';
    options.raw |= code == 'r';
    options.skipErrors |= code == 'k';
    if (code == 'a') options.alignment = numberOf("--align", optarg, 1, uint64_t{1} << 40);
    if (code == 'C') options.context = numberOf("--context", optarg, 0, 1 << 16);
    if (code == 'h' || code == 'V') {
      std::cout << (code == 'h' ? kHelp : versionLine() + '\n');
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

}  // namespace annex::apps
