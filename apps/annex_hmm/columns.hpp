// What each column of a table is for.
#pragma once

#include "annex_hmm/sequences.hpp"

namespace annex::apps {

struct Columns {
  // Looks at the first rows, and fills what `schema` leaves open. Throws if there are no features.
  Columns(Table& table, Schema& schema);

  std::optional<size_t> sequence;
  std::vector<size_t> features;
  std::vector<size_t> labels;
  bool areWords = false;  // the symbols are, and not numbers
  bool areBases = false;  // of DNA or RNA, in either letter case
};

}  // namespace annex::apps
