// Cuts text into records and cells, and finds a table's separator and header.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace annex::samples {

using Fields = std::vector<std::string>;

struct Record {
  Record() = default;
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record() = default;

  // Takes one record off the front of `text`. With `multiline`, quoted cells may hold line breaks.
  // Runs of spaces are one separator.
  void take(std::string_view& text, char separator, bool multiline);
  // Without the empty cells at the end.
  size_t filled() const;

  std::vector<std::string_view> cells;  // trimmed, and valid until the next take()

 private:
  std::string_view takeQuoted(std::string_view& text, char separator, bool multiline);

  std::deque<std::string> unquoted_;
};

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
