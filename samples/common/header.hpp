// Finds a table's separator and header.
#pragma once

#include <optional>

#include "common/records.hpp"

namespace annex::samples {

struct Header {
  char separator;
  Fields names;  // in lower case
  std::string_view rows;
  bool isWritten = true;  // if not, the names are the numbers from 1
};

// The line that has all these names and at least two cells.
std::optional<Header> findHeaderWith(std::string_view text, const Fields& required);

// The line of names above the rows, going by what the cells look like.
Header guessHeader(std::string_view text);

}  // namespace annex::samples
