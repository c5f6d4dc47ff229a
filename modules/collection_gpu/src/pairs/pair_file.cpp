// Names may hold spaces and commas themselves, so a line is cut wherever that gives two names.
#include "pairs/pair_file.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

namespace annex::collection {
namespace {

using detail::require;

constexpr const char* kSeparators = " \t,;|";
constexpr int kUnknown = -1;

std::string_view trimmed(std::string_view text) {
  constexpr const char* kPadding = " \t,;|\"";
  text.remove_prefix(std::min(text.find_first_not_of(kPadding), text.size()));
  return text.substr(0, text.find_last_not_of(kPadding) + 1);
}

class Names {
 public:
  explicit Names(const std::vector<Photo>& photos) {
    for (size_t i = 0; i < photos.size(); ++i) {
      exact_[photos[i].name] = static_cast<int>(i);
      const auto [entry, isNew] = loose_.emplace(loosened(photos[i].name), i);
      if (!isNew) entry->second = kUnknown;
      longest_ = std::max(longest_, photos[i].name.size());
    }
  }

  int find(std::string_view text) const {
    text = trimmed(text);
    if (text.size() > longest_ + 2) return kUnknown;
    if (const auto found = exact_.find(text); found != exact_.end()) return found->second;
    const auto found = loose_.find(loosened(text));
    return found == loose_.end() ? kUnknown : found->second;
  }

 private:
  // The same for the ways in which other systems write one name.
  static std::string loosened(std::string_view name) {
    std::string text = cv::toLowerCase(std::string(name));
    std::replace(text.begin(), text.end(), '\\', '/');
    return text.substr(text.rfind("./", 0) == 0 ? 2 : 0);
  }

  std::unordered_map<std::string_view, int> exact_;
  std::unordered_map<std::string, int> loose_;
  size_t longest_ = 0;
};

struct Reading {
  std::optional<cv::Vec2i> pair;
  std::string stranger;  // what stands beside a name, if there is no pair
};

Reading readLine(std::string_view line, const Names& names, const std::string& place) {
  Reading reading;
  for (size_t cut = line.find_first_of(kSeparators); cut != std::string_view::npos;
       cut = line.find_first_of(kSeparators, line.find_first_not_of(kSeparators, cut))) {
    const cv::Vec2i found(names.find(line.substr(0, cut)), names.find(line.substr(cut)));
    if (found[0] != kUnknown && found[1] != kUnknown) {
      require(reading.pair.value_or(found) == found, place, "can be read as two different pairs");
      reading.pair = found;
    } else if (found[0] != found[1]) {
      reading.stranger = trimmed(found[0] == kUnknown ? line.substr(0, cut) : line.substr(cut));
    }
  }
  return reading;
}

}  // namespace

Pairs readPairFile(const std::string& path, const std::vector<Photo>& photos, Warnings& warnings) {
  constexpr size_t kMostBytes = size_t{1} << 31;
  constexpr size_t kLongestLine = 8192;
  constexpr size_t kMostHeadings = 3;
  const std::string content = detail::readFile(path, kMostBytes);
  require(content.find('\0') == std::string::npos, path, ": is not UTF-8 text; save it as that");
  const Names names(photos);
  Pairs pairs;
  size_t headings = 0;
  std::string_view rest = detail::withoutBom(content);
  for (size_t number = 1; !rest.empty(); ++number) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string_view line = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(end + (rest.substr(end, 2) == "\r\n" ? 2 : 1), rest.size()));
    const std::string place = path + ", line " + std::to_string(number) + ": ";
    require(line.size() <= kLongestLine, place, "is longer than ", kLongestLine, " bytes");
    Reading reading = readLine(line, names, place);
    // A third column holds a score or a count.
    if (const size_t last = line.find_last_of(kSeparators);
        !reading.pair && last != std::string_view::npos) {
      const bool isNumber =
          line.find_first_not_of("0123456789.+-eE", last + 1) == std::string_view::npos;
      if (isNumber) reading = readLine(trimmed(line.substr(0, last)), names, place);
    }
    if (reading.pair) {
      const cv::Vec2i pair = *reading.pair;
      if (pair[0] != pair[1]) pairs.push_back(pairOf(pair[0], pair[1]));
    } else if (!line.empty() && line[0] != '#') {
      require(reading.stranger.empty(), place, "'", reading.stranger,
              "' is not a photograph in the folder");
      require(pairs.empty() && ++headings <= kMostHeadings && names.find(line) == kUnknown, place,
              "must have two names of photographs, such as ", photos[0].name);
      warnings.push_back(place + "taken for a heading, as it names no photograph");
    }
  }
  require(!pairs.empty(), path, ": has no line with two names of photographs, such as ",
          photos[0].name);
  return pairs;
}

}  // namespace annex::collection
