// Finds a table's separator and header.
#pragma once

#include <optional>

#include "common/records.hpp"

namespace annex::apps {

// What the user has said about a table, to settle what the file itself does not.
struct TableHints {
  std::optional<bool> hasHeader;
  bool keepsAllRows = false;  // even one that looks like a total
};

struct Header {
  char separator;
  Fields names;  // in lower case
  std::string_view rows;
  bool isWritten = true;  // if not, the names are the numbers from 1
};

// A line that has all of `expected` among its cells is the header. Otherwise it is the line of
// names above the first that could be a row. Throws if the first line could be either.
Header findHeader(std::string_view text, const Fields& expected, const TableHints& hints);

}  // namespace annex::apps
