#include "annex_cholesky/matrix_market.hpp"

#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

constexpr size_t kMaxBytes = size_t{8} << 30;
constexpr int kMaxOrder = 32768;

using Words = std::vector<std::string_view>;

[[noreturn]] void fail(const std::string& cause) { throw std::runtime_error(cause); }

class Lines {
 public:
  explicit Lines(std::string_view text) : text_(text) {}

  // The words of the next line that has any; none at the end.
  const Words& next() {
    constexpr std::string_view kSeparators = " \t,;\"";
    words_.clear();
    while (words_.empty() && !text_.empty()) {
      const size_t end = std::min(text_.find_first_of("\r\n"), text_.size());
      std::string_view line = text_.substr(0, end);
      text_.remove_prefix(std::min(end + (text_.substr(end, 2) == "\r\n" ? 2 : 1), text_.size()));
      ++number_;
      while (line.find_first_not_of(kSeparators) != std::string_view::npos) {
        line.remove_prefix(line.find_first_not_of(kSeparators));
        words_.push_back(line.substr(0, line.find_first_of(kSeparators)));
        line.remove_prefix(words_.back().size());
      }
    }
    return words_;
  }

  // The same without comments. Unless the file has ended, there must be `count` words.
  const Words& nextData(size_t count) {
    while (!next().empty() && words_[0][0] == '%') continue;
    if (!words_.empty() && words_.size() != count)
      failHere(cv::format("there are %zu values but must be %zu", words_.size(), count));
    return words_;
  }

  [[noreturn]] void failHere(const std::string& cause) const {
    fail("line " + std::to_string(number_) + ": " + cause);
  }

  double number(size_t index) const {
    std::string word(words_[index]);
    // Fortran writes 1.5D+03.
    std::replace_if(word.begin(), word.end(), [](char c) { return c == 'd' || c == 'D'; }, 'e');
    char* end = nullptr;
    // Unlike from_chars, this takes what is too small for a double as 0.
    const double value = std::strtod(word.c_str(), &end);
    if (end != word.data() + word.size() || !std::isfinite(value))
      failHere("'" + printable(std::string(words_[index].substr(0, 40))) +
               "' is not a finite number");
    return value;
  }

  // The same for an entry of the matrix.
  double value(size_t index) {
    const std::string_view word = words_[index].substr(0, words_[index].find_first_of("eEdD"));
    const std::string_view digits =
        word.substr(std::min(word.find_first_of("123456789"), word.size()));
    const auto count = digits.size() - std::count(digits.begin(), digits.end(), '.');
    mostDigits_ = std::max(mostDigits_, static_cast<int>(std::min<size_t>(count, 17)));
    return number(index);
  }
  // The significant digits with which the entries were saved.
  int mostDigits() const { return mostDigits_; }

  int64_t whole(size_t index, const char* name, double least, double most) const {
    const double value = number(index);
    if (value < least || value > most || value != std::floor(value))
      failHere(cv::format("%s is %.10g but must be a whole number from %.0f to %.0f", name, value,
                          least, most));
    return static_cast<int64_t>(value);
  }

 private:
  std::string_view text_;
  Words words_;
  size_t number_ = 0;
  int mostDigits_ = 1;
};

struct Format {
  bool coordinate;
  bool symmetric;
};

Format readBanner(Lines& lines) {
  std::vector<std::string> banner;
  while (banner.empty() || (banner[0] != "%%matrixmarket" && banner[0] != "%matrixmarket")) {
    const Words& words = lines.next();
    if (words.empty())
      fail("has no line that starts with %%MatrixMarket; it must be unpacked UTF-8 text");
    banner.clear();
    for (const std::string_view word : words) banner.push_back(cv::toLowerCase(std::string(word)));
  }
  banner.resize(5);
  const auto choose = [&](size_t index, std::initializer_list<std::string> allowed) {
    const auto* found = std::find(allowed.begin(), allowed.end(), banner[index]);
    if (found == allowed.end()) {
      lines.failHere("'" + printable(banner[index].substr(0, 40)) +
                     "' is not supported; the banner must say matrix, "
                     "coordinate or array, real or integer, and symmetric or general");
    }
    return found == allowed.begin();
  };
  choose(1, {"matrix"});
  choose(3, {"real", "integer", "double"});
  return {choose(2, {"coordinate", "array"}), !choose(4, {"general", "symmetric", "hermitian"})};
}

struct Entry {
  int y;
  int x;
  double value;
};

std::vector<Entry> readEntries(Lines& lines, Format format, int order, int64_t count) {
  std::vector<Entry> entries;
  Entry entry{0, 0, 0};
  for (int64_t i = 0; i < count; ++i) {
    if (lines.nextData(format.coordinate ? 3 : 1).empty())
      fail("ends after " + std::to_string(i) + " of its " + std::to_string(count) + " entries");
    if (format.coordinate) {
      entry.y = static_cast<int>(lines.whole(0, "the row", 1, order)) - 1;
      entry.x = static_cast<int>(lines.whole(1, "the column", 1, order)) - 1;
    }
    entry.value = lines.value(format.coordinate ? 2 : 0);
    entries.push_back(entry);
    // An array goes down the columns.
    if (++entry.y < order) continue;
    ++entry.x;
    entry.y = format.symmetric ? entry.x : 0;
  }
  if (!lines.nextData(format.coordinate ? 3 : 1).empty())
    lines.failHere("there are more than the " + std::to_string(count) + " entries declared");
  return entries;
}

// Without this, a few bytes could ask for gigabytes.
void requireEnoughFor(int order, const std::vector<Entry>& entries) {
  if (entries.size() >= static_cast<size_t>(order)) return;
  std::vector<double> diagonal(order);
  for (const Entry& entry : entries) diagonal[entry.y] += entry.x == entry.y ? entry.value : 0;
  const auto bad = std::find_if(diagonal.begin(), diagonal.end(), [](double d) { return d <= 0; });
  fail(cv::format("is not positive definite: row %td has no positive diagonal entry",
                  bad - diagonal.begin() + 1));
}

cv::Mat parse(std::string_view text) {
  // Relative to the diagonal: what arithmetic in float leaves, and what saving three digits does.
  constexpr double kLeastSlack = 1e-5;
  constexpr double kMostSlack = 5e-3;
  Lines lines(withoutBom(text));
  const Format format = readBanner(lines);
  if (lines.nextData(format.coordinate ? 3 : 2).empty()) fail("ends before the line with its size");
  const int64_t rows = lines.whole(0, "the number of rows", 1, kMaxOrder);
  if (lines.number(1) != lines.number(0))
    lines.failHere(
        cv::format("the matrix is %.10g x %.10g, not square", lines.number(0), lines.number(1)));
  const int64_t count = format.coordinate  ? lines.whole(2, "the number of entries", 0, 1e15)
                        : format.symmetric ? rows * (rows + 1) / 2
                                           : rows * rows;
  const auto order = static_cast<int>(rows);
  const std::vector<Entry> entries = readEntries(lines, format, order, count);
  requireEnoughFor(order, entries);
  cv::Mat_<double> matrix(order, order, 0.0);
  for (const Entry& entry : entries) matrix(entry.y, entry.x) += entry.value;
  const double lastDigit = cv::norm(matrix, cv::NORM_INF) * std::pow(10.0, 1 - lines.mostDigits());
  for (int y = 0; y < order; ++y) {
    for (int x = 0; x < y; ++x) {
      double& below = matrix(y, x);
      double& above = matrix(x, y);
      if (format.symmetric && (below == 0 || above == 0)) below += above, above = below;
      const double scale = std::sqrt(std::abs(matrix(y, y))) * std::sqrt(std::abs(matrix(x, x)));
      if (std::abs(below - above) >
          std::clamp(2 * lastDigit, kLeastSlack * scale, kMostSlack * scale)) {
        fail(cv::format(
            "is not symmetric: row %d has %.15g in column %d, but row %d has %.15g in column %d",
            y + 1, below, x + 1, x + 1, above, y + 1));
      }
      above = below += (above - below) / 2;
    }
  }
  return matrix;
}

}  // namespace

cv::Mat readSymmetricMatrix(const Path& path) {
  const std::string text = readFile(path, kMaxBytes);
  try {
    return parse(text);
  } catch (const std::runtime_error& error) {
    fail(path.string() + ": " + error.what());
  }
}

}  // namespace annex::apps
