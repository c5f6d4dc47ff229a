#include "annex_hmm/columns.hpp"

#include <regex>
#include <set>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

// The first cells of a column that are not missing.
struct Profile {
  static constexpr int kEnough = 200;

  // Words at the top, such as "Ice" for a river's flow, can give way to numbers.
  static constexpr int kEnoughWords = 20000;

  void add(std::string_view cell, std::string_view sequence) {
    if (isComplete() || isMissingCell(cell)) return;
    const std::optional<double> value = Numbers().read(cell);
    if (!value) {
      const bool isEarly = cells() < kEnough;
      ++(isEarly && isDateCell(cell) ? dates : words);
      if (isEarly) distinct.emplace(cell);
      return;
    }
    const auto last = lasts.emplace(sequence, *value).first;
    rises += *value > last->second ? 1 : 0;
    falls += *value < last->second ? 1 : 0;
    steps += *value == last->second + 1 ? 1 : 0;
    areWhole = areWhole && *value == std::floor(*value);
    last->second = *value;
    ++numbers;
  }

  int cells() const { return numbers + dates + words; }
  bool isComplete() const {
    return cells() >= kEnough && (isNumeric() || dates > words || words >= kEnoughWords);
  }
  // A few other cells among numbers are mistakes, which reading will name.
  bool isNumeric() const { return numbers > 0 && 4 * numbers >= cells(); }
  bool isMonotonic() const {
    return rises + falls > 10 * std::min(rises, falls) && rises + falls >= 3;
  }
  bool isCounter() const { return numbers >= 10 && steps == numbers - 1; }
  bool areBases() const {
    std::set<char> letters;
    for (const std::string& word : distinct) {
      if (word.size() > 1 || word.find_first_of("ACGTUNacgtun") != 0) return false;
      letters.insert(static_cast<char>(std::toupper(word[0])));
    }
    return letters.size() - letters.count('N') >= 3;
  }

  int numbers = 0;
  int dates = 0;
  int words = 0;
  int rises = 0;
  int falls = 0;
  int steps = 0;
  std::map<std::string, double> lasts;  // by sequence
  bool areWhole = true;
  std::set<std::string, std::less<>> distinct;
};

std::vector<Profile> profilesOf(Table& table, std::optional<size_t> sequence) {
  std::vector<Profile> profiles(table.names().size());
  table.scan([&](const TableRow& row) {
    bool needsMore = false;
    for (size_t i = 0; i < profiles.size(); ++i) {
      profiles[i].add(row.cells[i], sequence ? row.cells[*sequence] : "");
      needsMore = needsMore || !profiles[i].isComplete();
    }
    return needsMore;
  });
  return profiles;
}

// pandas and R write their row numbers first, without a name; pandas reads that back with one.
bool isRowNumber(const Fields& names, size_t column) {
  return (column == 0 && names[0].empty()) || names[column].rfind("unnamed: ", 0) == 0;
}

// Whether a column of numbers says when or what a row is. With a sequence column, only dates and
// times do.
bool isNumericLabel(const std::string& name, const Profile& profile, bool hasSequences) {
  static const std::regex kTime(
      R"((.*[ _.])?(date|datetime|timestamp|time|year|epoch)([ _.(\[].*)?)");
  static const std::regex kPlace(
      "t|pos|position|index|frame|step|sample|period|row|no|nr|n|start|end");
  static const std::regex kOther(
      R"(year|quarter|month|week|day|doy|hour|minute|yy|mm\.1|dd|hh|(.*[ _.])?(id|label|class|state|regime)|(station|site)([ _.]?no)?)");
  constexpr size_t kLongestName = 100;
  if (name.size() > kLongestName) return !hasSequences && profile.isCounter();
  if (profile.isMonotonic() && std::regex_match(name, kTime)) return true;
  return !hasSequences &&
         (profile.isCounter() || (profile.isMonotonic() && std::regex_match(name, kPlace)) ||
          (profile.areWhole && std::regex_match(name, kOther)));
}

std::vector<size_t> columnsNamed(const Table& table, const Schema& schema) {
  std::vector<size_t> columns;
  for (const std::string& name : schema.features) {
    columns.push_back(table.onlyColumn(name));
    if (columns.back() < table.names().size()) continue;
    throw std::runtime_error(
        (schema.isFixed ? "the model needs a column " : "there is no column ") + name +
        "; the columns are " + joined(table.names(), ", ").substr(0, 400));
  }
  return columns;
}

// The columns of measurements; or else those of words that vary; or else any with numbers.
std::vector<size_t> likelyFeatures(const Fields& names, const std::vector<Profile>& profiles,
                                   std::optional<size_t> sequence) {
  std::vector<size_t> kinds[3];
  for (size_t i = 0; i < names.size(); ++i) {
    const Profile& profile = profiles[i];
    if (i == sequence || isRowNumber(names, i) || (!sequence && profile.isCounter())) continue;
    if (profile.isNumeric()) {
      // It is the month, and not millimetres, beside a day.
      const bool isMonth = names[i] == "mm" && i + 1 < names.size() && names[i + 1] == "dd";
      kinds[isMonth || isNumericLabel(names[i], profile, sequence.has_value()) ? 2 : 0].push_back(
          i);
    } else if (profile.words > profile.dates && profile.distinct.size() > 1 &&
               static_cast<int>(profile.distinct.size()) < profile.words) {
      kinds[1].push_back(i);
    }
  }
  return !kinds[0].empty() ? kinds[0] : !kinds[1].empty() ? kinds[1] : kinds[2];
}

}  // namespace

Columns::Columns(Table& table, Schema& schema) {
  const Fields& names = table.names();
  const std::string sequenceName =
      schema.sequenceColumn.empty() ? "sequence" : schema.sequenceColumn;
  if (const size_t found = table.onlyColumn(sequenceName); found < names.size() && names.size() > 1)
    sequence = found;
  if (!sequence && !schema.isFixed && !schema.sequenceColumn.empty())
    throw std::runtime_error("there is no column " + sequenceName + " beside the features");
  const std::vector<Profile> profiles = profilesOf(table, sequence);
  if (std::all_of(profiles.begin(), profiles.end(),
                  [](const Profile& profile) { return profile.cells() == 0; }))
    throw std::runtime_error("has no rows below its header");

  if (schema.features.empty()) {
    for (const size_t column : likelyFeatures(names, profiles, sequence))
      schema.features.push_back(names[column]);
    if (schema.features.empty())
      throw std::runtime_error(
          "has no column of numbers or symbols; it must be CSV in UTF-8, or FASTA");
    if (columnOf(schema.features, "") < schema.features.size())
      throw std::runtime_error("a column has no name");
  }
  features = columnsNamed(table, schema);
  const Profile& first = profiles[features[0]];
  const bool hasWords = first.cells() > 0 && !first.isNumeric();
  if (schema.values == Schema::Values::Unknown)
    schema.values = hasWords ? Schema::Values::Symbols : Schema::Values::Numbers;
  if (schema.values == Schema::Values::Symbols) {
    if (features.size() > 1)
      throw std::runtime_error("symbols take one column; choose among " +
                               joined(schema.features, ", ").substr(0, 400) + " with --columns");
    areWords =
        schema.isFixed ? !schema.alphabet.empty() : hasWords || 20 * first.words > first.cells();
    areBases = areWords && (schema.isFixed ? schema.hasBases() : first.areBases());
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == sequence || profiles[i].cells() == 0 ||
        std::count(features.begin(), features.end(), i) > 0)
      continue;
    if (!profiles[i].isNumeric() ||
        (!isRowNumber(names, i) && isNumericLabel(names[i], profiles[i], sequence.has_value())))
      labels.push_back(i);
  }
}

}  // namespace annex::apps
