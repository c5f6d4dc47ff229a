#include "common/records.hpp"

#include <algorithm>
#include <stdexcept>

namespace annex::apps {
namespace {

std::string_view trimmed(std::string_view text) {
  const auto isSpace = [](char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
  };
  while (!text.empty() && isSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && isSpace(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

std::string_view Record::takeQuoted(std::string_view& text, char separator, bool multiline) {
  std::string& cell = unquoted_.emplace_back();
  bool quoted = false;
  size_t i = 0;
  for (; i < text.size() &&
         (quoted ? multiline || text[i] != '\n' : text[i] != '\n' && text[i] != separator);
       ++i) {
    if (quoted && text.substr(i, 2) == "\"\"") {
      cell += text[i++];
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else {
      cell += text[i];
    }
  }
  if (quoted && multiline) throw std::runtime_error("a quote is never closed");
  text.remove_prefix(i);
  return cell;
}

void Record::take(std::string_view& text, char separator, bool multiline) {
  cells.clear();
  unquoted_.clear();
  for (bool ends = false; !ends;) {
    while (!text.empty() && text[0] == ' ') text.remove_prefix(1);
    const bool isQuoted = !text.empty() && text[0] == '"';
    size_t length = 0;
    while (!isQuoted && length < text.size() && text[length] != separator && text[length] != '\n')
      ++length;
    const std::string_view cell =
        trimmed(isQuoted ? takeQuoted(text, separator, multiline) : text.substr(0, length));
    if (separator != ' ' || isQuoted || !cell.empty()) cells.push_back(cell);
    ends = length == text.size() || text[length] == '\n';
    text.remove_prefix(std::min(length + 1, text.size()));
  }
}

size_t Record::filled() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

}  // namespace annex::apps
