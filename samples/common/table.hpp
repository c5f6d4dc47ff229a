// Tables in UTF-8 text, as spreadsheets and people save them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/files.hpp"

namespace annex::samples {

using Fields = std::vector<std::string>;

struct TableRow {
  const Fields& fields;  // as many as the header has
  // A column's finite number, with either decimal mark as long as the file keeps to one.
  std::function<double(size_t)> number;
};

// The header is the line that names the `required` columns. What stands above it, and empty rows,
// are skipped. `onHeader` gets the names in lower case. Errors name the file and the line, and so
// does any std::runtime_error from the callbacks.
void readTable(const Path& path, size_t maxBytes, const Fields& required,
               const std::function<void(const Fields&)>& onHeader,
               const std::function<void(const TableRow&)>& onRow);

// The place of a name, or the number of names.
size_t columnOf(const Fields& names, const std::string& name);

// A CSV field that stays text in a terminal and in a spreadsheet.
std::string csvField(const std::string& text);

}  // namespace annex::samples
