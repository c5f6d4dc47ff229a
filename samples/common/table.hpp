// Tables in UTF-8 text, as spreadsheets and people save them.
#pragma once

#include <functional>

#include "common/files.hpp"
#include "common/header.hpp"
#include "common/numbers.hpp"

namespace annex::samples {

struct Text {
  // Throws if the file is plainly not UTF-8 text.
  Text(Path file, size_t maxBytes);

  std::string_view view() const { return withoutBom(content); }
  // Opens a message with the file and the line.
  std::string placeOf(const char* letter) const;

  Path path;
  std::string content;
};

struct TableRow {
  // Throws unless the cell is a finite number.
  double number(size_t column) const;

  const std::vector<std::string_view>& cells;  // as many as there are names
  const Fields& names;
  Numbers& numbers;
};

// The rows below a header. Empty rows, repeats of the header and comments are skipped; so are units
// below it, and totals and notes at the end, with a line on the standard error. A
// std::runtime_error from a callback gets the file and the line.
class Table {
 public:
  // Any word in `nameColumn` may be a name, even "total".
  Table(const Text& text, Header header, const std::string& nameColumn = {})
      : text_(text),
        header_(std::move(header)),
        nameColumn_(nameColumn),
        noted_(header_.rows.data()) {}

  const Fields& names() const { return header_.names; }
  // As columnOf(), but throws if the name is there twice.
  size_t onlyColumn(const std::string& name) const;

  // Goes on while `onRow` returns true.
  void scan(const std::function<bool(const TableRow&)>& onRow);
  // All rows, and once more from `onStart` if their numbers have shown a mark to divide thousands.
  void read(const std::function<void()>& onStart,
            const std::function<void(const TableRow&)>& onRow);

 private:
  const Text& text_;
  Header header_;
  std::string nameColumn_;
  Numbers numbers_;
  const char* noted_;  // the rows before it have had their notes
  int notes_ = 0;
};

// The place of a name, or the number of names.
size_t columnOf(const Fields& names, const std::string& name);

// A CSV field that stays text in a terminal and in a spreadsheet.
std::string csvField(const std::string& text);

}  // namespace annex::samples
