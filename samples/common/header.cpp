#include "common/header.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <opencv2/core.hpp>

#include "common/numbers.hpp"

namespace annex::samples {
namespace {

// Stands for the separator of a table with one column.
constexpr char kNoSeparator = '\n';
constexpr int kMostLinesAbove = 1000;

// One line as one separator cuts it.
struct Line : Header {
  size_t width = 0;  // with the empty cells at the end

  bool hasData() const { return std::any_of(names.begin(), names.end(), isDataCell); }
  // Neither data, nor a gap in it, nor a unit in brackets.
  size_t namedCells() const {
    std::set<std::string> named;
    for (const std::string& name : names) {
      if (!isMissingCell(name) && name[0] != '(' && name[0] != '[') named.insert(name);
    }
    return hasData() ? 0 : named.size();
  }
};

Line takeLine(std::string_view& text, char separator) {
  Record record;
  record.take(text, separator, false);
  Line line{{separator, {}, text}, record.cells.size()};
  for (size_t i = 0; i < record.filled(); ++i)
    line.names.push_back(cv::toLowerCase(std::string(record.cells[i])));
  return line;
}

std::optional<Line> lineWith(std::string_view text, const Fields& required) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    std::string_view rest = text;
    Line line = takeLine(rest, separator);
    const auto isNamed = [&](const std::string& name) {
      return std::count(line.names.begin(), line.names.end(), name) > 0;
    };
    if (line.names.size() > 1 && std::all_of(required.begin(), required.end(), isNamed))
      return line;
  }
  return std::nullopt;
}

bool hasNumber(const Line& line) {
  return std::any_of(line.names.begin(), line.names.end(), isNumberCell);
}

// A title above the header may mention the names too, and so may a row below it.
bool replaces(const Line& later, const Line& earlier, bool numbersBetween) {
  const bool earlierIsProse = earlier.separator == ' ';
  if (earlierIsProse != (later.separator == ' ')) return earlierIsProse;
  if (hasNumber(later)) return false;
  return !numbersBetween || (earlierIsProse && later.names.size() < earlier.names.size());
}

// The first lines of a file as one separator cuts them.
struct Top {
  Top(std::string_view text, char separator) : start(text) {
    constexpr size_t kRows = 100;
    for (size_t rows = 0; !text.empty() && rows < kRows && lines.size() < kMostLinesAbove;) {
      const Line& line = lines.emplace_back(takeLine(text, separator));
      if (!line.names.empty() && line.names[0][0] != '#') ++rows;
    }
    std::map<size_t, size_t> widths;
    size_t filled = 0;
    for (const Line& line : lines) {
      if (line.names.empty() || line.names[0][0] == '#') continue;
      ++filled;
      if (++widths[line.width] >= widths[width]) width = line.width;
    }
    isRegular = 2 * widths[width] >= filled;
  }

  // Whether a line could be the header, going by its width. R leaves out the name of its row
  // numbers.
  bool fits(const Line& line) const {
    if (!line.names.empty() && line.names[0] == "#" && line.separator == ' ')
      return line.width == width + 1;
    return !line.names.empty() && (line.names.size() == width || line.width == width ||
                                   (line.width > 1 && line.width + 1 == width));
  }

  // Whether the rows have numbers or dates, and are not just words.
  bool hasData() const {
    int balance = 0;
    for (size_t i = lines.size() / 2; i < lines.size(); ++i)
      balance += lines[i].hasData() ? 4 : lines[i].namedCells() > 0 ? -1 : 0;
    return balance > 0;
  }

  std::string_view start;
  std::vector<Line> lines;
  size_t width = 0;  // of most lines
  bool isRegular = false;
};

// As pandas names the columns of a bare array.
bool countsFromZero(const Line& line) {
  const size_t first = !line.names.empty() && line.names[0].empty() ? 1 : 0;
  for (size_t i = first; i < line.names.size(); ++i) {
    if (line.names[i] != std::to_string(i - first)) return false;
  }
  return line.names.size() > 1;
}

bool looksLikeUnits(const Line& line) {
  static const std::set<std::string> kUnits{"%",  "m",   "mm",  "cm",  "km", "kg",   "s",  "ms",
                                            "hz", "cfs", "usd", "eur", "°c", "degc", "kw", "kwh"};
  return std::any_of(line.names.begin(), line.names.end(), [](const std::string& name) {
    // The US Geological Survey's files have a line of widths and types, such as 14n.
    const bool isFormat = name.size() > 1 &&
                          name.find_first_not_of("0123456789") == name.size() - 1 &&
                          name.find_first_of("dns") == name.size() - 1;
    return isFormat || kUnits.count(name) > 0 ||
           (name.size() < 7 && name.find('/') != std::string::npos);
  });
}

// As in "date,2019,2020" above dates, or pandas' name 0 above fractions.
bool hasNumbersForNames(const Line& line, const Line& next) {
  if (next.names.empty() || !line.hasData()) return false;
  if (line.names == Fields{"0"}) return next.names[0].find('.') != std::string::npos;
  return !isDataCell(line.names[0]) && !isMissingCell(line.names[0]) && isDataCell(next.names[0]) &&
         next.width == line.width;
}

// The last line with the most names before the rows. Above an empty line, details such as
// "Station,1234" are not yet rows.
const Line* headerIn(const Top& top) {
  constexpr int kMostDetails = 30;
  const bool hasData = top.hasData();
  const Line* best = nullptr;
  int rows = 0;
  bool isAfterGap = false;
  for (const Line& line : top.lines) {
    const bool followsGap = std::exchange(isAfterGap, line.names.empty());
    if (!top.fits(line)) continue;
    if (best == nullptr && rows == 0 && countsFromZero(line)) return &line;
    if ((best == nullptr || followsGap) && &line < &top.lines.back() &&
        hasNumbersForNames(line, (&line)[1]))
      return &line;
    if (line.hasData() && (isDataCell(line.names[0]) || ++rows > kMostDetails)) break;
    if (line.namedCells() == 0 || (line.names[0][0] == '#' && top.width == 1) ||
        line.names[0].rfind("```", 0) == 0)
      continue;
    if (!hasData) return &line;
    if (best == nullptr || (line.namedCells() >= best->namedCells() && (rows == 0 || followsGap) &&
                            !looksLikeUnits(line))) {
      best = &line;
      rows = 0;
    }
  }
  return best;
}

Header headerOf(const Top& top, char separator) {
  const Line* line = headerIn(top);
  // In a column of words, a first line that comes again is one of them.
  const auto isSame = [&](const Line& other) { return other.names == line->names; };
  if (line != nullptr &&
      (top.width > 1 || std::count_if(top.lines.begin(), top.lines.end(), isSame) == 1 ||
       top.hasData())) {
    Header header = static_cast<const Header&>(*line);
    // NumPy writes a header as a comment.
    if (header.names[0] == "#" && separator == ' ') header.names.erase(header.names.begin());
    if (header.names[0].size() > 1 && header.names[0][0] == '#')
      header.names[0].erase(0, header.names[0][1] == ' ' ? 2 : 1);
    if (line->width + 1 == top.width && top.lines.back().names.size() == top.width)
      header.names.insert(header.names.begin(), "");
    return header;
  }
  Header header{separator, {}, top.start, false};
  for (const Line& above : top.lines) {
    if (above.width == top.width && !above.names.empty() && above.names[0][0] != '#') break;
    header.rows = above.rows;
  }
  for (size_t i = 1; i <= top.width; ++i) header.names.push_back(std::to_string(i));
  return header;
}

}  // namespace

std::optional<Header> findHeaderWith(std::string_view text, const Fields& required) {
  constexpr int kMostLinesAfter = 20;
  std::optional<Line> found;
  bool sawNumbers = false;
  // Lines without the first name are not worth cutting five ways.
  const auto mayHaveNames = [&](std::string_view line) {
    return std::search(line.begin(), line.end(), required[0].begin(), required[0].end(),
                       [](unsigned char a, char b) { return std::tolower(a) == b; }) != line.end();
  };
  for (int above = 0, after = 0;
       !text.empty() && after < kMostLinesAfter && (found || above++ < kMostLinesAbove);) {
    const std::optional<Line> header =
        mayHaveNames(text.substr(0, text.find('\n'))) ? lineWith(text, required) : std::nullopt;
    const Line line = takeLine(text, found ? found->separator : kNoSeparator);
    if (header && (!found || replaces(*header, *found, sawNumbers))) {
      found = header;
      sawNumbers = false;
    } else if (found && !line.names.empty()) {
      sawNumbers = sawNumbers || hasNumber(line);
      ++after;
    }
  }
  if (!found) return std::nullopt;
  return static_cast<const Header&>(*found);
}

Header guessHeader(std::string_view text) {
  const Top single(text, kNoSeparator);
  const Line* title = headerIn(single);
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    const Top top(text, separator);
    if (top.width < 2 || !top.isRegular) continue;
    // Words with spaces in them.
    if (separator == ' ' && !top.hasData() && title != nullptr &&
        title->names[0].find(' ') == std::string::npos)
      continue;
    // One column may have decimal commas or spaces in its numbers, but then not in its name.
    const bool mayBeOneColumn =
        (separator == ',' || separator == ' ') && title != nullptr &&
        isDataCell(single.lines.back().names.empty() ? "" : single.lines.back().names[0]);
    if (!mayBeOneColumn || headerIn(top) != nullptr) return headerOf(top, separator);
  }
  return headerOf(single, kNoSeparator);
}

}  // namespace annex::samples
