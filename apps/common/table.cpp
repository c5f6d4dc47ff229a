#include "common/table.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

// Such as "Total", "Mean:" or "January total".
bool namesATotal(std::string_view cell) {
  static const std::regex kTotal(
      R"((.* )?((sub)?totals?|totale|sum|summe|somme|suma|gesamt|mean|average|avg|median)([ :].*)?)",
      std::regex::icase);
  constexpr size_t kLongest = 40;
  return cell.size() < kLongest && std::regex_match(cell.begin(), cell.end(), kTotal);
}

// Such as inf, #DIV/0! or "about 12", which were meant as data.
bool isSpoiltNumber(std::string_view cell) {
  static const std::regex kSpoilt(R"([-+]?inf(inity)?|#.*[!?]|[a-z.<>~ ]*[<>~ ][-\d.,]+)",
                                  std::regex::icase);
  return cell.size() < 40 && std::regex_match(cell.begin(), cell.end(), kSpoilt);
}

// Tells the rows of a table from the lines that cannot be data.
class RowFilter {
 public:
  explicit RowFilter(const Header& header) : header_(header) {
    // The first row with numbers or dates says which columns have those.
    constexpr int kMostAhead = 8;
    Record record;
    std::string_view rest = header.rows;
    for (int left = kMostAhead; left > 0 && !rest.empty() && !hasData(record); --left)
      record.take(rest, header.separator, false);
    for (const std::string_view cell : record.cells) holdsData_.push_back(isDataCell(cell));
    holdsData_.resize(header.names.size());
    startsWithDates_ = !record.cells.empty() && holdsData_[0] && !isNumberCell(record.cells[0]);
  }

  // What the record is, if it is no row: empty if that needs no mention. `rest` follows it.
  std::optional<std::string> otherThanRow(const Record& record, std::string_view rest) {
    const auto& cells = record.cells;
    const size_t width = header_.names.size();
    const bool isAlone = cells.size() == 1 && width > 1;
    if (record.filled() == 0 || isHeader(record)) return "";
    if (cells[0].substr(0, 2) == "# " && (isAlone || width == 1)) return "";
    const bool hasMisfit = holdsData_[0] && !isMissingCell(cells[0]) && !isDataCell(cells[0]);
    // Among numbers, such a word could be a name.
    if (hasRows_ && hasMisfit && startsWithDates_ && width > 1 && namesATotal(cells[0]))
      return "a summary of the rows";
    if ((isAlone || (hasMisfit && record.filled() == 1 && width > 1)) && !isDataCell(cells[0]) &&
        isLastFew(rest))
      return "a note";
    if (!hasRows_ && header_.isWritten && isUnits(record)) return "units";
    hasRows_ = true;
    return std::nullopt;
  }

  static bool isLastFew(std::string_view rest) {
    constexpr size_t kMostBytes = 4096;
    constexpr int kFew = 8;
    int lines = 0;
    if (rest.size() > kMostBytes) return false;
    for (Record record; !rest.empty(); lines += record.filled() > 0 ? 1 : 0)
      record.take(rest, ',', false);
    return lines < kFew;
  }

 private:
  static bool hasData(const Record& record) {
    return std::any_of(record.cells.begin(), record.cells.end(), isDataCell);
  }

  // Files that were joined repeat it.
  bool isHeader(const Record& record) const {
    const Fields& names = header_.names;
    const auto isNamed = [](const std::string& name, std::string_view cell) {
      return cell.size() == name.size() && cv::toLowerCase(std::string(cell)) == name;
    };
    return header_.isWritten && record.filled() == names.size() &&
           std::equal(names.begin(), names.end(), record.cells.begin(), isNamed) &&
           !isNumberCell(names.back());
  }

  // It has no data, and either lacks the rows' date or has words where they have data.
  bool isUnits(const Record& record) const {
    const auto& cells = record.cells;
    if (hasData(record) || std::any_of(cells.begin(), cells.end(), isSpoiltNumber)) return false;
    if (startsWithDates_) return true;
    for (size_t i = 0; i < std::min(cells.size(), holdsData_.size()); ++i) {
      if (holdsData_[i] && !isMissingCell(cells[i])) return true;
    }
    return false;
  }

  const Header& header_;
  std::vector<bool> holdsData_;
  bool startsWithDates_;
  bool hasRows_ = false;
};

Header headerOf(const Text& text, const Fields& expected, const TableHints& hints) {
  if (text.view().find_first_not_of(" \t\r\n") == std::string_view::npos)
    throw std::runtime_error(text.path.string() + ": is empty");
  try {
    return findHeader(text.view(), expected, hints);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(text.path.string() + ": " + error.what());
  }
}

constexpr const char* kMayBeTotal =
    "this row may be a total of the others; delete it, or keep it with --all-rows";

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
  if (const std::optional<double> value = table.numbers_.read(cells[column])) {
    Table::Tally& tally = table.tallies_[column];
    tally = {*value, tally.sum + tally.last, std::max(tally.largest, std::abs(tally.last))};
    return *value;
  }
  throw std::runtime_error(
      printable(names[column] + " is '" + std::string(cells[column].substr(0, 40))) +
      "' but must be a plain finite number");
}

size_t columnOf(const Fields& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) - names.begin();
}

Table::Table(const Text& text, const Fields& expected, const TableHints& hints)
    : text_(text),
      hints_(hints),
      header_(headerOf(text, expected, hints)),
      noted_(header_.rows.data()) {}

void Table::numberRepeatedNames(const std::string& kept) {
  std::map<std::string, int> counts;
  for (std::string& name : header_.names) {
    if (const int before = counts[name]++; before > 0 && !name.empty() && name != kept)
      name += "." + std::to_string(before);
  }
}

// Whether each column's last number is the sum of the others, and in one is far out of their range.
bool Table::endsWithSums() const {
  bool isOutside = false;
  for (const Tally& tally : tallies_) {
    if (std::abs(tally.last - tally.sum) > 1e-4 * std::max(std::abs(tally.sum), tally.largest))
      return false;
    isOutside = isOutside || (tally.largest > 0 && std::abs(tally.last) > 3 * tally.largest);
  }
  return isOutside;
}

size_t Table::onlyColumn(const std::string& name) const {
  if (std::count(names().begin(), names().end(), name) > 1)
    throw std::runtime_error(text_.path.string() + ": the header has " + printable(name) +
                             " twice");
  return columnOf(names(), name);
}

void Table::scan(const std::function<bool(const TableRow&)>& onRow) {
  constexpr int kMostNotes = 5;
  RowFilter filter(header_);
  Record record;
  const char* lastRow = nullptr;
  tallies_.assign(names().size(), {});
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
      // A label such as Total may be a name like any other, and is one if it comes again.
      const std::string_view label = record.cells[0];
      const auto isOnce = [&] {
        return text_.view().find(
                   label, text_.view().find(label, header_.rows.data() - text_.view().data()) +
                              1) == std::string_view::npos;
      };
      if (!hints_.keepsAllRows && lastRow != nullptr && names().size() > 1 &&
          RowFilter::isLastFew(rest) && namesATotal(label) && isOnce())
        throw std::runtime_error(kMayBeTotal);
      lastRow = start;
      if (!onRow({record.cells, names(), *this})) return;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(text_.placeOf(start) + error.what());
    }
  }
  if (!hints_.keepsAllRows && endsWithSums())
    throw std::runtime_error(text_.placeOf(lastRow) + kMayBeTotal);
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

}  // namespace annex::apps
