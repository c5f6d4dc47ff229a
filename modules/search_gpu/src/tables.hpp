// A compiled set of signatures, on the host.
#pragma once

#include <annex/search_gpu.hpp>

#include "matching.hpp"

namespace annex::search {

struct GroupTables {
  WindowHash hash;
  int width;
  int stride;
  int bucketShift;
  std::vector<uint32_t> buckets;
  std::vector<Entry> entries;  // by hash
  uint32_t longestTile = 0;

  // Builds the group's Bloom filter. Its size in words is a power of two, at most `mostWords`.
  std::vector<uint32_t> makeFilter(size_t mostWords) const;
  // The Group that a scan reads, given copies of this group's arrays in a back end's memory.
  Group view(const uint32_t* filter, size_t filterWords, const uint32_t* bucketData,
             const Entry* entryData, const Word* words, const uint32_t* shapes) const;
};

struct Tables {
  explicit Tables(std::vector<Signature> list);

  std::vector<Signature> signatures;
  KeyFormat keys{};
  uint32_t overlap = 0;      // the length of the longest match minus one
  uint32_t lead = 0;         // the bytes before a match that it can depend on
  size_t mostPerOffset = 0;  // of the matches that a scan reports
  bool mayRepeat = false;    // a scan may report a match more than once
  std::vector<uint32_t> shapes;
  std::vector<Word> words;
  std::vector<GroupTables> groups;
};

}  // namespace annex::search
