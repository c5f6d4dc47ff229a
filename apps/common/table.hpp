// Tables in UTF-8 text, as spreadsheets and people save them.
#pragma once

#include <functional>

#include "common/files.hpp"
#include "common/header.hpp"
#include "common/numbers.hpp"

namespace annex::apps {

struct Text {
  // Throws if the file is plainly not UTF-8 text.
  Text(Path file, size_t maxBytes);

  std::string_view view() const { return withoutBom(content); }
  // Opens a message with the file and the line.
  std::string placeOf(const char* letter) const;

  Path path;
  std::string content;
};

class Table;

struct TableRow {
  // Throws unless the cell is a finite number.
  double number(size_t column) const;

  const std::vector<std::string_view>& cells;  // as many as there are names
  const Fields& names;
  Table& table;
};

// The rows below a header. A line is left out only if it cannot be data: empty rows, comments and
// repeats of the header, and with a line on the standard error, units below the header, totals in a
// column of dates, and notes at the end. A last row that may be a total is an error. A
// std::runtime_error from a callback gets the file and the line.
class Table {
 public:
  // `expected` is as in findHeader().
  Table(const Text& text, const Fields& expected, const TableHints& hints);

  const Fields& names() const { return header_.names; }
  // As pandas does it: the second "a" becomes "a.1". `kept` stays as it is.
  void numberRepeatedNames(const std::string& kept);
  // As columnOf(), but throws if the name is there twice.
  size_t onlyColumn(const std::string& name) const;

  // Goes on while `onRow` returns true.
  void scan(const std::function<bool(const TableRow&)>& onRow);
  // All rows, and once more from `onStart` if their numbers have shown a mark to divide thousands.
  void read(const std::function<void()>& onStart,
            const std::function<void(const TableRow&)>& onRow);

 private:
  friend struct TableRow;

  // The numbers that were read from one column.
  struct Tally {
    double last = 0;
    double sum = 0;  // these two are of those before the last
    double largest = 0;
  };

  bool endsWithSums() const;

  const Text& text_;
  TableHints hints_;
  Header header_;
  Numbers numbers_;
  std::vector<Tally> tallies_;
  const char* noted_;  // the rows before it have had their notes
  int notes_ = 0;
};

// The place of a name, or the number of names.
size_t columnOf(const Fields& names, const std::string& name);

// A CSV field that stays text in a terminal and in a spreadsheet.
std::string csvField(const std::string& text);

}  // namespace annex::apps
