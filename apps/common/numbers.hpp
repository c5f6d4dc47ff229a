// The cells of a table: numbers as people write them, dates, and marks for a missing value.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace annex::apps {

// Empty, NA, NaN and the like.
bool isMissingCell(std::string_view cell);
bool isNumberCell(std::string_view cell);
// A date or a time of day, other than a plain number.
bool isDateCell(std::string_view cell);
inline bool isDataCell(std::string_view cell) { return isNumberCell(cell) || isDateCell(cell); }

// Reads the numbers of one file. Whether 1,234 has decimals or thousands can take all of them to
// tell, so a file may have to be read twice.
class Numbers {
 public:
  // Nothing unless the cell is a finite number.
  std::optional<double> read(std::string_view cell);

  // Call this after all cells. Returns whether they must be read again, and throws if the file does
  // not tell.
  bool mustReadAgain();

 private:
  struct Mark {
    bool isDecimal = false;  // as in 0.5 or 12.34
    bool groups = false;     // as in 1.234.567 or 1.234,5
    bool isEither = false;   // as in 1.234
    bool isTakenToGroup = false;
    std::string example;
  };

  std::optional<double> readUnsigned(std::string_view digits, std::string_view cell);

  Mark point_;
  Mark comma_;
};

}  // namespace annex::apps
