// Cuts text into records and cells.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace annex::apps {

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

}  // namespace annex::apps
