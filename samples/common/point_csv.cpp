#include "common/point_csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <regex>
#include <stdexcept>

#include <CLI/CLI.hpp>

namespace annex::samples {
namespace {

constexpr size_t kMaxBytes = size_t{16} << 20;

using Fields = std::vector<std::string>;

// Takes one record off the front of `text`. With `multiline`, quoted fields may hold line breaks.
Fields takeRecord(std::string_view& text, char separator, bool multiline) {
  Fields fields(1);
  bool quoted = false;
  bool startedQuoted = false;
  size_t i = 0;
  for (; i < text.size() && (text[i] != '\n' || (quoted && multiline)); ++i) {
    if (text[i] == '"' &&
        (startedQuoted || fields.back().find_first_not_of(' ') == std::string::npos)) {
      quoted = !quoted;
      startedQuoted = true;
    } else if (text[i] != separator || quoted) {
      fields.back() += text[i];
    } else if (separator != ' ' || !fields.back().empty()) {
      fields.emplace_back();
      startedQuoted = false;
    }
  }
  if (quoted && multiline) throw std::runtime_error("a quote is never closed");
  text.remove_prefix(std::min(i + 1, text.size()));
  for (std::string& field : fields) CLI::detail::trim(field);
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

struct Header {
  char separator;
  size_t x;
  size_t y;
  size_t width;
};

std::optional<Header> headerOf(std::string_view line) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    std::string_view rest = line;
    Fields names = takeRecord(rest, separator, false);
    for (std::string& name : names) name = cv::toLowerCase(name);
    const auto count = [&](const char* name) {
      return std::count(names.begin(), names.end(), name);
    };
    const auto place = [&](const char* name) {
      return static_cast<size_t>(std::find(names.begin(), names.end(), name) - names.begin());
    };
    // A title may mention x and y, so names between spaces count only on their own.
    if (count("x") == 0 || count("y") == 0 || (separator == ' ' && names.size() > 2)) continue;
    if (count("x") > 1 || count("y") > 1) throw std::runtime_error("the header has x or y twice");
    return Header{separator, place("x"), place("y"), names.size()};
  }
  return std::nullopt;
}

// Reads numbers with either decimal mark, as long as the file keeps to one.
class Numbers {
 public:
  double read(const std::string& field, const std::string& name) {
    static const std::regex kGrouped(R"([-+]?[1-9]\d{0,2},\d{3})");
    std::string plain = field.substr(!field.empty() && field[0] == '+' ? 1 : 0);
    const bool hasComma = plain.find(',') != std::string::npos;
    sawPoint_ = sawPoint_ || plain.find('.') != std::string::npos;
    std::replace(plain.begin(), plain.end(), ',', '.');
    double value = 0;
    const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
    if (error != std::errc() || end != plain.data() + plain.size() || !std::isfinite(value)) {
      throw std::runtime_error(name + " is '" + field.substr(0, 40) +
                               "' but must be a plain finite number");
    }
    if (hasComma) {
      example_ = field;
      sawDecimalComma_ = sawDecimalComma_ || field.size() > 8 || !std::regex_match(field, kGrouped);
    }
    return value;
  }

  void requireUnambiguous() const {
    if (example_.empty() || (sawDecimalComma_ && !sawPoint_)) return;
    throw std::runtime_error("in '" + example_ +
                             "' the comma may mark decimals or thousands; write numbers as 1234.5");
  }

 private:
  bool sawPoint_ = false;
  bool sawDecimalComma_ = false;
  std::string example_;
};

}  // namespace

std::vector<cv::Point2d> readPointCsv(const Path& path) {
  std::string content = readFile(path, kMaxBytes);
  if (content.find('\n') == std::string::npos)
    std::replace(content.begin(), content.end(), '\r', '\n');
  std::string_view text = content;
  if (text.substr(0, 3) == "\xef\xbb\xbf") text.remove_prefix(3);

  std::optional<Header> header;
  std::vector<cv::Point2d> points;
  Numbers numbers;
  const char* record = nullptr;
  try {
    while (!text.empty()) {
      record = text.data();
      if (!header) {
        header = headerOf(text);
        takeRecord(text, ',', false);
        continue;
      }
      Fields fields = takeRecord(text, header->separator, true);
      if (fields.empty()) continue;
      if (fields.size() > header->width)
        throw std::runtime_error("there are more fields than in the header");
      fields.resize(header->width);
      const double x = numbers.read(fields[header->x], "x");
      points.emplace_back(x, numbers.read(fields[header->y], "y"));
    }
    record = nullptr;
    if (!header)
      throw std::runtime_error("has no header with the columns x and y; it must be CSV in UTF-8");
    numbers.requireUnambiguous();
  } catch (const std::runtime_error& error) {
    const std::string place =
        record == nullptr
            ? ""
            : "line " + std::to_string(1 + std::count(content.c_str(), record, '\n')) + ": ";
    throw std::runtime_error(path.string() + ": " + place + error.what());
  }
  return points;
}

}  // namespace annex::samples
