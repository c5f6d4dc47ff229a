#include "annex_hmm/sequences.hpp"

#include <cfloat>
#include <numeric>
#include <unordered_map>

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/columns.hpp"
#include "common/terminal.hpp"

namespace annex::apps {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 30;
constexpr int kMostSymbols = 1 << 20;

// The rows in the order of the file.
class Rows {
 public:
  Rows(const Columns& columns, const Schema& schema)
      : columns_(&columns),
        values_(schema.values),
        alphabet_(schema),
        labels_(columns.labels.size()) {}

  void add(const TableRow& row) {
    const std::string_view name = columns_->sequence ? row.cells[*columns_->sequence] : "1";
    if (name.empty())
      throw std::runtime_error(row.names[columns_->sequence.value_or(0)] + " is empty");
    if (owners_.empty() || name != names_[owners_.back()]) {
      const auto [place, isNew] = places_.emplace(name, static_cast<int>(names_.size()));
      if (isNew) names_.emplace_back(name);
      owners_.push_back(place->second);
    } else {
      owners_.push_back(owners_.back());
    }
    for (const size_t column : columns_->features)
      numbers_.push_back(columns_->areWords ? wordOf(row.cells[column]) : numberOf(row, column));
    for (size_t i = 0; i < labels_.size(); ++i)
      labels_[i].emplace_back(row.cells[columns_->labels[i]]);
  }

  bool empty() const { return owners_.empty(); }

  // Brings the rows of each sequence together.
  void moveTo(Sequences& result) {
    const auto width = static_cast<int>(columns_->features.size());
    result.lengths.assign(names_.size(), 0);
    for (const int owner : owners_) ++result.lengths[owner];
    std::vector<int> next(names_.size());
    std::exclusive_scan(result.lengths.begin(), result.lengths.end(), next.begin(), 0);
    cv::Mat_<double> rows(static_cast<int>(owners_.size()), width);
    result.labels.assign(labels_.size(), Fields(owners_.size()));
    for (size_t row = 0; row < owners_.size(); ++row) {
      const int frame = next[owners_[row]]++;
      std::copy_n(&numbers_[row * width], width, rows[frame]);
      for (size_t i = 0; i < labels_.size(); ++i)
        result.labels[i][frame] = std::move(labels_[i][row]);
    }
    result.names = std::move(names_);
    result.observations = rows;
    if (values_ == Schema::Values::Symbols) rows.convertTo(result.observations, CV_32S);
    if (columns_->areWords) alphabet_.finish(result);
  }

 private:
  double wordOf(std::string_view cell) {
    const bool isGap = cell.empty() || (cell.size() > 1 && isMissingCell(cell) &&
                                        cv::toLowerCase(std::string(cell)) != "none");
    if (isGap || (columns_->areBases && (cell == "N" || cell == "n" || cell == "-")))
      return HMM::MissingSymbol;
    return columns_->areBases ? alphabet_.numberOf(cv::toUpperCase(std::string(cell)))
                              : alphabet_.numberOf(cell);
  }

  double numberOf(const TableRow& row, size_t column) const {
    const std::string_view cell = row.cells[column];
    const bool areSymbols = values_ == Schema::Values::Symbols;
    if (isMissingCell(cell)) return areSymbols ? 1.0 * HMM::MissingSymbol : NAN;
    const double value = row.number(column);
    const auto refuse = [&](const char* reason) {
      throw std::runtime_error(std::string(cell) + reason);
    };
    if (std::abs(value) > FLT_MAX) refuse(" is too large for a float");
    // Until the whole file is read, 1,234 counts as a fraction.
    const bool isWhole =
        value >= 0 && (value == std::floor(value) || cell.find(',') != std::string_view::npos);
    if (areSymbols && (value < 0 || value != std::floor(value) || value >= kMostSymbols))
      refuse(" is not a symbol: 0, 1, 2 and so on below 2^20");
    if (values_ == Schema::Values::Counts && !isWhole) refuse(" is not a count: 0, 1, 2 and so on");
    return value;
  }

  const Columns* columns_;
  Schema::Values values_;
  Alphabet alphabet_;
  Fields names_;
  std::unordered_map<std::string, int> places_;
  std::vector<int> owners_;
  std::vector<double> numbers_;
  std::vector<Fields> labels_;
};

Columns columnsOf(const Text& text, Table& table, Schema& schema) {
  try {
    return {table, schema};
  } catch (const std::runtime_error& error) {
    const std::string place = text.path.string() + ": ";
    if (std::string_view(error.what()).substr(0, place.size()) == place) throw;
    throw std::runtime_error(place + error.what());
  }
}

}  // namespace

bool Schema::hasBases() const {
  const std::string letters = joined(alphabet, "");
  return alphabet.size() >= 3 && letters.size() == alphabet.size() &&
         letters.find_first_not_of("ACGTU") == std::string::npos;
}

Alphabet::Alphabet(const Schema& schema) : isFixed_(schema.isFixed) {
  for (const std::string& symbol : schema.alphabet) numbers_.emplace(symbol, numbers_.size());
}

int Alphabet::numberOf(std::string_view symbol) {
  if (const auto found = numbers_.find(symbol); found != numbers_.end()) return found->second;
  // Training may have taken letters for bases, whose case does not count.
  if (const auto found = numbers_.find(cv::toUpperCase(std::string(symbol)));
      isFixed_ && symbol.size() == 1 && found != numbers_.end())
    return found->second;
  if (isFixed_)
    throw std::runtime_error("the model has no symbol '" + std::string(symbol.substr(0, 40)) + "'");
  if (numbers_.size() == kMostSymbols) throw std::runtime_error("there are over 2^20 symbols");
  return numbers_.emplace(symbol, numbers_.size()).first->second;
}

void Alphabet::finish(Sequences& sequences) const {
  if (isFixed_) return;
  std::vector<int> ranks(numbers_.size());
  for (const auto& [symbol, number] : numbers_) {
    ranks[number] = static_cast<int>(sequences.schema.alphabet.size());
    sequences.schema.alphabet.push_back(symbol);
  }
  auto* symbols = sequences.observations.ptr<int>();
  for (int i = 0; i < sequences.observations.rows; ++i) {
    if (symbols[i] >= 0) symbols[i] = ranks[symbols[i]];
  }
}

Sequences readSequences(const Path& path, const Schema& schema, const TableHints& hints) {
  const Text text(path, kMaxBytes);
  if (text.view().find_first_not_of(" \t\r\n") == std::string_view::npos)
    throw std::runtime_error(path.string() + ": is empty");
  if (isFasta(text.view())) return readFasta(text, schema);
  const std::string nameColumn = schema.sequenceColumn.empty() ? "sequence" : schema.sequenceColumn;
  Table table(text, {nameColumn}, hints);
  table.numberRepeatedNames(nameColumn);
  Sequences result{schema, {}, {}, {}, {}, {}};
  const Columns columns = columnsOf(text, table, result.schema);
  Rows rows(columns, result.schema);
  table.read([&] { rows = Rows(columns, result.schema); },
             [&](const TableRow& row) { rows.add(row); });
  if (rows.empty()) throw std::runtime_error(path.string() + ": has no rows below its header");
  rows.moveTo(result);
  for (const size_t column : columns.labels) result.labelNames.push_back(table.names()[column]);
  return result;
}

}  // namespace annex::apps
