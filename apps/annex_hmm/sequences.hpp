// The sequences in a table or a FASTA file.
#pragma once

#include <map>

#include "common/table.hpp"

namespace annex::apps {

// How a file becomes observations. It is saved with the model, so that other files are read alike.
// What is empty is taken from the file.
struct Schema {
  enum class Values { Unknown, Numbers, Counts, Symbols };

  // Whether the alphabet is that of DNA or RNA.
  bool hasBases() const;

  Values values = Values::Unknown;
  std::string sequenceColumn;  // by default `sequence`, if there is one
  Fields features;             // the names of their columns
  Fields alphabet;             // empty if the symbols are numbers
  bool isFixed = false;        // by a model, so that the alphabet cannot grow
};

struct Sequences {
  Schema schema;
  Fields names;
  std::vector<int> lengths;
  cv::Mat observations;

  // The columns of dates and labels, and their cells in each frame.
  Fields labelNames;
  std::vector<Fields> labels;  // [column][frame]
};

// In a table, the rows with one value in the sequence column form a sequence, wherever they stand.
Sequences readSequences(const Path& path, const Schema& schema = {}, const TableHints& hints = {});

// fasta.cpp. A file of nothing but letters counts as FASTA with one sequence.
bool isFasta(std::string_view text);
Sequences readFasta(const Text& text, const Schema& schema);

// Numbers the symbols of a file as they come, and in the end by the order of the alphabet.
class Alphabet {
 public:
  explicit Alphabet(const Schema& schema);

  // Throws if the alphabet is fixed and lacks the symbol.
  int numberOf(std::string_view symbol);
  void finish(Sequences& sequences) const;

 private:
  bool isFixed_;
  std::map<std::string, int, std::less<>> numbers_;
};

}  // namespace annex::apps
