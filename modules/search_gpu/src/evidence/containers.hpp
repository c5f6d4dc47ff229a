// Recognises files whose bytes are not those of the evidence.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace annex::search {

constexpr size_t kMagicBytes = 128;

// By a file's first bytes. Null if it is none.
const char* diskFormatOf(std::string_view start, std::string_view name);
const char* archiveFormatOf(std::string_view start);

// What is missed by searching only the bytes of such a file, as a sentence. Empty if it is neither.
std::string packingWarning(const std::string& path, std::string_view start);

// The name of an E01 image's first segment, or empty if the file is no segment of one.
std::string firstEwfSegmentOf(std::string_view start, const std::string& path);

// Whether the name ends in a number such as .001.
bool isNumberedPart(std::string_view name);

// The numbered files around one.
struct SplitImage {
  explicit SplitImage(const std::string& part);

  // From .000 or .001 up to the first number that is missing.
  std::vector<std::string> parts;
  // All are equal but for a shorter last one, and that is unlikely to be chance.
  bool hasSizesOfParts = false;
  std::string missing;  // the name after those, if there are later ones
};

}  // namespace annex::search
