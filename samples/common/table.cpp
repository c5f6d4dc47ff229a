#include "common/table.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <regex>
#include <set>
#include <sstream>
#include <stdexcept>

#include "common/terminal.hpp"

namespace annex::samples {
namespace {

// Such as inf, #DIV/0! or "about 12".
bool isSpoiltNumber(std::string_view cell) {
  static const std::regex kSpoilt(R"([-+]?inf(inity)?|#.*[!?]|[a-z.<>~ ]*[<>~ ][-\d.,]+)",
                                  std::regex::icase);
  return cell.size() < 40 && std::regex_match(cell.begin(), cell.end(), kSpoilt);
}

bool isSummaryWord(std::string_view cell) {
  static const std::set<std::string> kWords{
      "total",  "totals",  "grand total", "subtotal", "sum",    "mean",  "average", "avg",
      "min",    "minimum", "max",         "maximum",  "median", "count", "summe",   "gesamt",
      "totale", "somme",   "suma",        "std",      "stdev",  "sd"};
  if (cell.size() > 12 || std::isalpha(static_cast<unsigned char>(cell[0])) == 0) return false;
  return kWords.count(cv::toLowerCase(std::string(cell.substr(0, cell.find(':'))))) > 0;
}

// Such as "Total 2020" or "January Total".
bool mentionsSummary(std::string_view cell) {
  const size_t space = cell.rfind(' ');
  return isSummaryWord(cell.substr(0, std::max<size_t>(cell.find(' '), 1))) ||
         (space != std::string_view::npos && space + 1 < cell.size() &&
          isSummaryWord(cell.substr(space + 1)));
}

bool hasFewLinesLeft(std::string_view text) {
  constexpr size_t kMostBytes = 4096;
  constexpr int kFew = 8;
  int lines = 0;
  if (text.size() > kMostBytes) return false;
  for (Record record; !text.empty(); lines += record.filled() > 0 ? 1 : 0)
    record.take(text, ',', false);
  return lines < kFew;
}

// Tells the rows of a table from what else stands among them.
class RowFilter {
 public:
  RowFilter(const Header& header, size_t nameColumn) : header_(header), nameColumn_(nameColumn) {}

  // What the record is, if it is no row: empty if that needs no mention. `rest` follows it.
  std::optional<std::string> otherThanRow(const Record& record, std::string_view rest) {
    const auto& cells = record.cells;
    const size_t filled = record.filled();
    const bool mayBeGap = filled == 0 && rows_ > 0 && cells.size() == header_.names.size() &&
                          nameColumn_ >= cells.size();
    if (mayBeGap && rest.substr(0, 256).find_first_not_of(",;| \t\r\n") != std::string_view::npos)
      return "an empty row; write NA for a missing value";
    if (filled == 0 || isHeader(record) || cells[0].substr(0, 3) == "```") return "";
    const size_t first =
        std::find_if(cells.begin(), cells.end(), [](auto cell) { return !cell.empty(); }) -
        cells.begin();
    const bool isAlone = cells.size() == 1 && header_.names.size() > 1;
    if (cells[0].substr(0, 2) == "# " && (isAlone || header_.names.size() == 1)) return "";
    if (isAlone && rows_ > 0 && !isDataCell(cells[0]) && hasFewLinesLeft(rest)) return "a note";
    if (rows_ == 0 && header_.isWritten && isUnits(record, rest)) return "units";
    if (rows_ > 0 && mentionsSummary(cells[first]) && isSummary(record, first, rest))
      return "a summary of the rows";
    if (rows_++ == 0) firstRow_.assign(cells.begin(), cells.end());
    if (isSummaryWord(cells[first])) labels_.emplace(cells[first]);
    return std::nullopt;
  }

 private:
  // Files that were joined repeat it.
  bool isHeader(const Record& record) const {
    const Fields& names = header_.names;
    const auto isNamed = [](std::string_view cell, const std::string& name) {
      return cell.size() == name.size() && cv::toLowerCase(std::string(cell)) == name;
    };
    return header_.isWritten && record.filled() == names.size() &&
           std::equal(names.begin(), names.end(), record.cells.begin(),
                      [&](const auto& name, auto cell) { return isNamed(cell, name); }) &&
           !isNumberCell(names.back());
  }

  // It has no data, stands above data, and does not share its label.
  bool isUnits(const Record& record, std::string_view rest) const {
    Record next;
    for (int left = 3; left > 0 && !rest.empty() &&
                       std::none_of(next.cells.begin(), next.cells.end(), isDataCell);
         left -= next.filled() > 0 ? 1 : 0)
      next.take(rest, header_.separator, true);
    bool isAboveNumbers = false;
    for (size_t i = 0; i < std::min(record.cells.size(), next.cells.size()); ++i) {
      const std::string_view cell = record.cells[i];
      if (isDataCell(cell) || isSpoiltNumber(cell) ||
          (!isMissingCell(cell) && cell == next.cells[i]))
        return false;
      isAboveNumbers =
          isAboveNumbers || (isDataCell(next.cells[i]) && (cell == "-" || !isMissingCell(cell)));
    }
    return isAboveNumbers;
  }

  // "Total" may also be a label like any other. It is not in a column of dates or numbers, nor if
  // it comes once, at the end.
  bool isSummary(const Record& record, size_t column, std::string_view rest) const {
    if (column != nameColumn_ && column < firstRow_.size() && isDataCell(firstRow_[column]))
      return true;
    const std::string word(record.cells[column]);
    return isSummaryWord(word) &&
           std::any_of(record.cells.begin(), record.cells.end(), isNumberCell) &&
           labels_.count(word) == 0 && hasFewLinesLeft(rest) &&
           rest.find(word) == std::string_view::npos;
  }

  const Header& header_;
  size_t nameColumn_;
  size_t rows_ = 0;
  Fields firstRow_;
  std::set<std::string> labels_;
};

}  // namespace

Text::Text(Path file, size_t maxBytes) : path(std::move(file)), content(readFile(path, maxBytes)) {
  const std::pair<std::string_view, const char*> others[] = {
      {"\x1f\x8b", "is compressed; unpack it with gunzip"},
      {"PK\3\4", "is a spreadsheet or an archive; save the table as CSV"},
      {"\xd0\xcf\x11\xe0", "is a spreadsheet; save the table as CSV"},
      {"\xff\xfe", "is in UTF-16; save it as UTF-8"},
      {"\xfe\xff", "is in UTF-16; save it as UTF-8"}};
  for (const auto& [start, problem] : others) {
    if (content.rfind(start, 0) == 0) throw std::runtime_error(path.string() + ": " + problem);
  }
  if (content.find('\n') == std::string::npos)
    std::replace(content.begin(), content.end(), '\r', '\n');
}

std::string Text::placeOf(const char* letter) const {
  return path.string() + ": line " + std::to_string(1 + std::count(content.c_str(), letter, '\n')) +
         ": ";
}

double TableRow::number(size_t column) const {
  if (const std::optional<double> value = numbers.read(cells[column])) return *value;
  throw std::runtime_error(
      printable(names[column] + " is '" + std::string(cells[column].substr(0, 40))) +
      "' but must be a plain finite number");
}

size_t columnOf(const Fields& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) - names.begin();
}

size_t Table::onlyColumn(const std::string& name) const {
  if (std::count(names().begin(), names().end(), name) > 1)
    throw std::runtime_error(text_.path.string() + ": the header has " + printable(name) +
                             " twice");
  return columnOf(names(), name);
}

void Table::scan(const std::function<bool(const TableRow&)>& onRow) {
  constexpr int kMostNotes = 5;
  RowFilter filter(header_, nameColumn_.empty() ? SIZE_MAX : columnOf(names(), nameColumn_));
  Record record;
  for (std::string_view rest = header_.rows; !rest.empty();) {
    const char* start = rest.data();
    try {
      record.take(rest, header_.separator, true);
      // pandas writes a missing value in a single column as "".
      const bool isGap = names().size() == 1 && *start == '"' && record.filled() == 0;
      if (const std::optional<std::string> other =
              isGap ? std::nullopt : filter.otherThanRow(record, rest)) {
        if (other->empty() || start < noted_ || ++notes_ > kMostNotes) continue;
        std::cerr << printable(text_.placeOf(start)) << "left out as " << *other
                  << (notes_ == kMostNotes ? "; any more are not listed\n" : "\n");
        noted_ = rest.data();
        continue;
      }
      if (record.filled() > names().size())
        throw std::runtime_error("there are more fields than in the header");
      record.cells.resize(names().size());
      if (!onRow({record.cells, names(), numbers_})) return;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(text_.placeOf(start) + error.what());
    }
  }
}

void Table::read(const std::function<void()>& onStart,
                 const std::function<void(const TableRow&)>& onRow) {
  for (bool reads = true; reads;) {
    onStart();
    scan([&](const TableRow& row) {
      onRow(row);
      return true;
    });
    try {
      reads = numbers_.mustReadAgain();
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(text_.path.string() + ": " + error.what());
    }
  }
}

std::string csvField(const std::string& text) {
  std::string field = printable(text);
  const bool isFormula = field.find_first_of("=+-@") == 0 &&
                         field.find_first_not_of("0123456789.", 1) != std::string::npos;
  if (isFormula || field.find_first_of("=@") == 0) field.insert(0, "'");
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::ostringstream quoted;
  quoted << std::quoted(field, '"', '"');
  return quoted.str();
}

}  // namespace annex::samples
