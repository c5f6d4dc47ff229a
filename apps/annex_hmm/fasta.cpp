#include <algorithm>
#include <array>

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/sequences.hpp"

namespace annex::apps {
namespace {

constexpr const char* kSpace = " \t\r\n";

bool isLetter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }

bool areNucleotides(const std::string& letters) {
  const auto common = std::count_if(letters.begin(), letters.end(), [](char letter) {
    return std::string_view("ACGTUNX-").find(letter) != std::string_view::npos;
  });
  return 10 * static_cast<size_t>(common) >= 9 * letters.size();
}

// Fills the names and the lengths, and returns all letters in upper case.
std::string takeLetters(const Text& text, Sequences& result) {
  constexpr size_t kMostLetters = 1 << 30;
  std::string letters;
  const auto requireLetters = [&] {
    if (!result.lengths.empty() && result.lengths.back() == 0)
      throw std::runtime_error(text.path.string() + ": the sequence " + result.names.back() +
                               " has no letters");
  };
  for (std::string_view rest = text.view(); !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
    if (line.empty() || line[0] == ';' || line[0] == '#' || line[0] == '`') continue;
    if (line[0] == '>' || result.names.empty()) {
      requireLetters();
      const std::string_view title =
          line[0] == '>' ? line.substr(std::min(line.find_first_not_of("> \t\r"), line.size()))
                         : "";
      result.names.emplace_back(title.empty() ? std::to_string(result.names.size() + 1)
                                              : title.substr(0, title.find_first_of(kSpace)));
      result.lengths.push_back(0);
      if (line[0] == '>') continue;
    }
    for (const char& letter : line) {
      // Some formats number their lines of letters.
      if (letter == ' ' || letter == '\t' || letter == '\r' || (letter >= '0' && letter <= '9'))
        continue;
      if (!isLetter(letter) && letter != '-' && letter != '.' && letter != '*')
        throw std::runtime_error(text.placeOf(&letter) + "'" + letter + "' is not a letter");
      if (letters.size() == kMostLetters)
        throw std::runtime_error(text.path.string() +
                                 ": has over 2^30 letters, which is the limit");
      letters += static_cast<char>(std::toupper(letter));
      ++result.lengths.back();
    }
  }
  requireLetters();
  return letters;
}

}  // namespace

bool isFasta(std::string_view text) {
  constexpr size_t kLookedAt = 4096;
  constexpr size_t kShortestLine = 40;
  text = text.substr(0, kLookedAt);
  for (std::string_view rest = text; !rest.empty();) {
    rest.remove_prefix(std::min(rest.find_first_not_of(kSpace), rest.size()));
    if (rest.substr(0, 1) == ">") return true;
    if (rest.find_first_of(";#`") != 0) break;
    rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
  }
  return std::min(text.find_first_of("\r\n"), text.size()) >= kShortestLine &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return isLetter(c) || c == '\r' || c == '\n'; });
}

Sequences readFasta(const Text& text, const Schema& schema) {
  if ((schema.values != Schema::Values::Unknown && schema.values != Schema::Values::Symbols) ||
      (schema.isFixed && schema.alphabet.empty()))
    throw std::runtime_error(text.path.string() + ": has letters, but the model takes numbers");
  Sequences result{schema, {}, {}, {}, {}, {}};
  result.schema.values = Schema::Values::Symbols;
  if (schema.features.empty()) result.schema.features = {"symbol"};
  const std::string letters = takeLetters(text, result);
  // Gaps, and the codes that stand for one of several letters, are missing values.
  const bool areBases = schema.isFixed ? schema.hasBases() : areNucleotides(letters);
  const std::string_view known = areBases ? "ACGTU" : "ACDEFGHIKLMNOPQRSTUVWY*";
  const bool isPlain = text.content.find('>') == std::string::npos && !areBases;
  Alphabet alphabet(schema);
  std::array<int, 128> numbers{};
  numbers.fill(-1);
  cv::Mat_<int> symbols(static_cast<int>(letters.size()), 1);
  for (int i = 0; i < symbols.rows; ++i) {
    int& number = numbers[static_cast<unsigned char>(letters[i])];
    try {
      if (number == -1) {
        const bool isKnown = isPlain || known.find(letters[i]) != std::string_view::npos;
        number = isKnown ? alphabet.numberOf({&letters[i], 1}) : HMM::MissingSymbol;
      }
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(text.path.string() + ": " + error.what());
    }
    symbols(i) = number;
  }
  result.observations = symbols;
  alphabet.finish(result);
  return result;
}

}  // namespace annex::apps
