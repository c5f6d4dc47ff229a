#include "common/header.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include <opencv2/core.hpp>

#include "common/numbers.hpp"

namespace annex::apps {
namespace {

// Stands for the separator of a table with one column.
constexpr char kNoSeparator = '\n';
constexpr size_t kMostLines = 200;

// A reading beyond an instrument's range, such as <0.01, is a spoilt number and no name.
bool isWord(const std::string& cell) {
  const bool isBound =
      cell.size() > 1 && (cell[0] == '<' || cell[0] == '>') && isNumberCell(cell.substr(1));
  return !isMissingCell(cell) && !isDataCell(cell) && !isBound && cell != "inf" && cell != "-inf";
}

struct Line {
  bool hasData() const { return std::any_of(cells.begin(), cells.end(), isDataCell); }
  size_t distinctWords() const {
    std::set<std::string> words;
    std::copy_if(cells.begin(), cells.end(), std::inserter(words, words.end()), isWord);
    return words.size();
  }

  Fields cells;           // in lower case
  std::string_view from;  // the text from this line on
  std::string_view rest;  // and from the next
  bool followsGap;
  bool isComment;  // NumPy writes its header as one
};

// The first lines that are not empty, as one separator cuts them.
struct Top {
  Top(std::string_view text, char mark) : separator(mark) {
    std::map<size_t, size_t> widths[2];  // of the lines without data, and of those with
    bool followsGap = false;
    for (Record record; !text.empty() && lines.size() < kMostLines;) {
      const bool isComment = text.substr(0, 2) == "# " || text.substr(0, 2) == "#\t";
      Line line{{}, text, {}, followsGap, isComment};
      text.remove_prefix(isComment ? 2 : 0);
      record.take(text, separator, false);
      followsGap = record.filled() == 0;
      if (followsGap) continue;
      for (const std::string_view cell : record.cells)
        line.cells.push_back(cv::toLowerCase(std::string(cell)));
      line.rest = text;
      if (!isComment) ++widths[line.hasData() ? 1 : 0][line.cells.size()];
      // A long run of comments needs only its last line.
      if (isComment && !lines.empty() && lines.back().isComment) lines.pop_back();
      lines.push_back(std::move(line));
    }
    for (const auto& [cells, count] : widths[1]) {
      if (count >= rows) std::tie(width, rows) = std::pair(cells, count);
    }
    // A few numbers among words do not make a table of numbers.
    hasData = rows > 0 && (5 * rows >= lines.size() || lines.back().hasData());
    if (hasData) return;
    rows = 0;
    for (const auto& [cells, count] : widths[0]) {
      if (count >= rows) std::tie(width, rows) = std::pair(cells, count);
    }
  }

  // Whether most of the later lines have numbers or dates in that column.
  bool holdsData(size_t column) const {
    int balance = 0;
    for (size_t i = lines.size() / 2; i < lines.size(); ++i) {
      if (lines[i].cells.size() == width)
        balance += isDataCell(lines[i].cells[column]) ? 1 : isWord(lines[i].cells[column]) ? -1 : 0;
    }
    return balance > 0;
  }

  bool couldBeRow(const Line& line) const {
    if (line.isComment || line.cells.size() != width) return false;
    for (size_t column = 0; column < width; ++column) {
      if (isWord(line.cells[column]) && holdsData(column)) return false;
    }
    return true;
  }

  // R leaves out the name of its row numbers.
  bool couldBeHeader(const Line& line) const {
    return line.cells.size() == width || (line.cells.size() > 1 && line.cells.size() + 1 == width);
  }

  char separator;
  std::vector<Line> lines;
  bool hasData = false;
  size_t width = 0;  // of most rows
  size_t rows = 0;   // of that width
};

// The first separator that cuts most rows alike.
Top topOf(std::string_view text) {
  Top single(text, kNoSeparator);
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    Top top(text, separator);
    const size_t filled = std::count_if(top.lines.begin(), top.lines.end(), [&](const Line& line) {
      return !line.isComment && (!top.hasData || line.hasData());
    });
    // Words may have spaces in them.
    const bool mustBeExact = separator == ' ' && !top.hasData;
    if (top.width < 2 || (mustBeExact ? top.rows < filled : 2 * top.rows < filled)) continue;
    if (single.hasData && single.rows >= top.rows && (separator == ',' || separator == ' ')) {
      // Such lines are also single numbers, with a decimal comma or a space between thousands. A
      // lone name above them says so.
      const auto first = std::find_if(top.lines.begin(), top.lines.end(),
                                      [](const Line& line) { return line.hasData(); });
      if (first != top.lines.begin() && first[-1].cells.size() == 1 && !first->followsGap) continue;
    }
    return top;
  }
  return single;
}

[[noreturn]] void failAsAmbiguous() {
  throw std::runtime_error(
      "its first line could be names or data; say which with --header or --no-header");
}

// As in 0,1,2 from pandas, or in years.
bool countsUp(const Line& line) {
  std::vector<double> numbers;
  for (const std::string& cell : line.cells) {
    if (const std::optional<double> number = Numbers().read(cell)) numbers.push_back(*number);
    if (isDateCell(cell) || cell.find_first_of(".,") != std::string::npos) return false;
  }
  const auto isNoStep = [](double a, double b) { return b != a + 1; };
  return numbers.size() > 1 && (numbers[0] == 0 || numbers[0] > 1000) &&
         std::adjacent_find(numbers.begin(), numbers.end(), isNoStep) == numbers.end();
}

// Among words, a first line is a row if it comes again. A lone word that does not could be a name
// or a rare symbol. Several are names if the last column has few symbols.
bool startsWithNames(const Top& top, const Line& first) {
  std::map<std::string, size_t> counts;
  for (const Line& line : top.lines) ++counts[line.cells.back()];
  if (counts[first.cells.back()] > 1) return false;
  const auto sharesACell = [&](const Line& line) { return line.cells[0] == first.cells[0]; };
  if (top.width == 1 || 4 * counts.size() > top.lines.size() ||
      std::count_if(top.lines.begin(), top.lines.end(), sharesACell) > 1)
    failAsAmbiguous();
  return true;
}

const Line* headerIn(const Top& top, std::optional<bool> hasHeader) {
  if (hasHeader == false) return nullptr;
  const Line* names = nullptr;
  const Line* firstRow = nullptr;
  for (const Line& line : top.lines) {
    if (top.couldBeRow(line)) {
      if (firstRow == nullptr) firstRow = &line;
      if (names != nullptr && !names->hasData()) break;
    } else if (top.couldBeHeader(line) &&
               (firstRow == nullptr || (line.followsGap && !line.hasData()))) {
      // Titles have fewer names, units stand right below the header, and details such as
      // "Station,1234" above a gap.
      const bool isApart =
          names == nullptr || line.followsGap || names->isComment || top.width == 1;
      if (names == nullptr || line.distinctWords() + (isApart ? 1 : 0) > names->distinctWords())
        names = &line;
    }
  }
  if (names != nullptr) {
    // A date is no name, and a row with one spoilt cell is still a row.
    const bool mayBeRow = names->hasData() && (isDataCell(names->cells[0]) || !top.holdsData(0));
    if (mayBeRow && !hasHeader) failAsAmbiguous();
    return names->isComment && (top.width == 1 || !top.hasData) ? nullptr : names;
  }
  if (firstRow == nullptr || hasHeader) return firstRow;
  if (!top.hasData) return startsWithNames(top, *firstRow) ? firstRow : nullptr;
  if (countsUp(*firstRow) && firstRow != &top.lines.back() && !countsUp(firstRow[1]))
    failAsAmbiguous();
  return nullptr;
}

}  // namespace

Header findHeader(std::string_view text, const Fields& expected, const TableHints& hints) {
  const Top top = topOf(text);
  const auto isExpected = [&](const Line& line) {
    const auto has = [&](const std::string& name) {
      return std::count(line.cells.begin(), line.cells.end(), name) > 0;
    };
    return line.cells.size() > 1 && !line.hasData() &&
           std::all_of(expected.begin(), expected.end(), has) &&
           (top.separator != ' ' || top.couldBeHeader(line));
  };
  const auto named = std::find_if(top.lines.begin(), top.lines.end(), isExpected);
  const Line* line = named != top.lines.end() && hints.hasHeader != false
                         ? &*named
                         : headerIn(top, hints.hasHeader);
  if (line != nullptr) {
    Header header{top.separator, line->cells, line->rest};
    if (header.names[0].size() > 1 && header.names[0][0] == '#') header.names[0].erase(0, 1);
    if (header.names.size() + 1 == top.width && !top.lines.back().cells.back().empty())
      header.names.insert(header.names.begin(), "");
    while (header.names.size() > 1 && header.names.back().empty()) header.names.pop_back();
    return header;
  }
  const auto first = std::find_if(top.lines.begin(), top.lines.end(), [&](const Line& each) {
    return !each.isComment && (each.cells.size() == top.width || isDataCell(each.cells[0]));
  });
  Header header{top.separator, {}, first != top.lines.end() ? first->from : text, false};
  for (size_t i = 1; i <= top.width; ++i) header.names.push_back(std::to_string(i));
  return header;
}

}  // namespace annex::apps
