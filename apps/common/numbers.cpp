#include "common/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <regex>
#include <stdexcept>

#include <opencv2/core.hpp>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

constexpr size_t kLongestCell = 400;

bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

std::optional<double> plainNumberOf(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

// Whether `mark` divides the digits as thousands are divided.
bool isGrouped(std::string_view digits, char mark) {
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != mark : !isDigit(digits[i])) return false;
  }
  return true;
}

// Without currency signs, and with ASCII for typographic signs, spaces and digits.
std::string inAscii(std::string_view cell) {
  static const std::pair<std::string_view, std::string_view> kForms[] = {
      {"−", "-"},      {"–", "-"},      {"－", "-"}, {"．", "."}, {"，", ","}, {"\u00a0", " "},
      {"\u202f", " "}, {"\u2009", " "}, {"’", " "},  {"'", " "},  {"$", ""},   {"€", ""},
      {"£", ""},       {"¥", ""},       {"０", "0"}, {"１", "1"}, {"２", "2"}, {"３", "3"},
      {"４", "4"},     {"５", "5"},     {"６", "6"}, {"７", "7"}, {"８", "8"}, {"９", "9"}};
  std::string text;
  while (!cell.empty()) {
    const auto* form = std::find_if(std::begin(kForms), std::end(kForms), [&](const auto& pair) {
      return cell[0] == pair.first[0] && cell.substr(0, pair.first.size()) == pair.first;
    });
    const bool isOther = form == std::end(kForms);
    text += isOther ? cell.substr(0, 1) : form->second;
    cell.remove_prefix(isOther ? 1 : form->first.size());
  }
  return text;
}

}  // namespace

bool isMissingCell(std::string_view cell) {
  static const std::string_view kMarks[] = {"",     "-",   "--",   "–",    "—",    ".",
                                            "..",   "?",   "na",   "n/a",  "n.a.", "#n/a",
                                            "<na>", "nan", "-nan", "null", "none"};
  return cell.size() <= 4 &&
         std::count(std::begin(kMarks), std::end(kMarks), cv::toLowerCase(std::string(cell))) > 0;
}

bool isNumberCell(std::string_view cell) { return Numbers().read(cell).has_value(); }

bool isDateCell(std::string_view cell) {
  static const std::regex kDate(
      R"(([a-z]{2,9},? )?(\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}|\d{4}[-/ ]?[qwm]?\d{1,2}|\d{1,2}/\d{4}|q\d[- ]?\d{4}|\d{1,2}:\d\d|)"
      R"((\d{1,2}[-. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d{1,4}(,? \d{4})?)([t ,:]\s*\d.*| ?[ap]m)?)",
      std::regex::icase);
  constexpr size_t kLongestDate = 48;
  return cell.size() <= kLongestDate && !isNumberCell(cell) &&
         std::regex_match(cell.begin(), cell.end(), kDate);
}

std::optional<double> Numbers::readUnsigned(std::string_view digits, std::string_view cell) {
  if (digits.empty() || (!isDigit(digits[0]) && digits[0] != '.' && digits[0] != ','))
    return std::nullopt;
  const auto markOf = [&](char letter) -> Mark& { return letter == '.' ? point_ : comma_; };
  const auto note = [&](char letter, bool Mark::* use) {
    Mark& mark = markOf(letter);
    if (!(mark.*use)) mark.example = cell;
    mark.*use = true;
  };
  size_t decimal = digits.find_last_of(".,");
  if (decimal != std::string_view::npos && isGrouped(digits, digits[decimal])) {
    const bool isEither = digits.size() < 8;
    if (isEither) note(digits[decimal], &Mark::isEither);
    if (!isEither || markOf(digits[decimal]).isTakenToGroup) decimal = std::string_view::npos;
  } else if (decimal != std::string_view::npos) {
    note(digits[decimal], &Mark::isDecimal);
  }
  const std::string_view whole = digits.substr(0, decimal);
  const size_t gap = whole.find_first_of("., ");
  if (gap == std::string_view::npos && (decimal == gap || digits[decimal] == '.'))
    return plainNumberOf(digits);
  std::string plain(whole);
  if (gap != std::string_view::npos) {
    if (!isGrouped(whole, whole[gap]) ||
        (decimal != std::string_view::npos && digits[decimal] == whole[gap]))
      return std::nullopt;
    if (whole[gap] != ' ') note(whole[gap], &Mark::groups);
    plain.erase(std::remove(plain.begin(), plain.end(), whole[gap]), plain.end());
  }
  if (decimal != std::string_view::npos) plain.append(".").append(digits.substr(decimal + 1));
  return plainNumberOf(plain);
}

std::optional<double> Numbers::read(std::string_view cell) {
  if (cell.empty() || cell.size() > kLongestCell) return std::nullopt;
  std::string ascii;
  std::string_view text = cell;
  if (std::any_of(cell.begin(), cell.end(),
                  [](char c) { return c == '$' || c == '\'' || (c & 0x80) != 0; }))
    text = ascii = inAscii(cell);
  const auto take = [&](char front, char back) {
    while (!text.empty() && text.front() == ' ') text.remove_prefix(1);
    while (!text.empty() && text.back() == ' ') text.remove_suffix(1);
    if (text.size() < 2 || (front != 0 && text.front() != front) ||
        (back != 0 && text.back() != back))
      return false;
    text =
        text.substr(front != 0 ? 1 : 0, text.size() - (front != 0 ? 1 : 0) - (back != 0 ? 1 : 0));
    return true;
  };
  // Accountants put a negative number in brackets, or its sign last.
  const bool isNegative = !take('+', 0) && (take('-', 0) || take('(', ')') || take(0, '-'));
  const double scale = (take(0, '%') ? 0.01 : 1) * (isNegative ? -1 : 1);
  take(0, 0);
  const std::optional<double> value = readUnsigned(text, cell);
  return value ? std::optional(*value * scale) : std::nullopt;
}

bool Numbers::mustReadAgain() {
  if (point_.isTakenToGroup || comma_.isTakenToGroup) return false;
  const bool hasPoints = point_.isDecimal || comma_.groups;
  const bool hasCommas = comma_.isDecimal || point_.groups;
  // A point before three digits is so often a decimal one that only 1.234,5 shows it to group.
  if (hasPoints == hasCommas ? hasPoints || comma_.isEither
                             : hasCommas && point_.isEither && !point_.groups) {
    throw std::runtime_error(
        printable("in '" + (comma_.example.empty() ? point_ : comma_).example) +
        "' the comma may mark decimals or thousands; write numbers as 1234.5");
  }
  Mark& other = hasCommas ? point_ : comma_;
  return other.isTakenToGroup = other.isEither;
}

}  // namespace annex::apps
