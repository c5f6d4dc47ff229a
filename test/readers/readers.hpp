// Every reader of files, behind one function.
#pragma once

#include <array>
#include <string_view>

namespace annex::test {

// Each has a file of this name in test/readers/files.
inline constexpr std::array<std::string_view, 13> kReaders{
    "points.csv",   "sequences.csv", "series.csv",   "letters.fa", "rules.yar",
    "scalpel.conf", "matrix.mtx",    "patterns.txt", "model.yml",  "tuning.json",
    "searcher.xml", "optimizer.yml", "session.yml"};

// Reads `content` and uses the result. Returns false if it was refused with a message.
bool reads(std::string_view reader, std::string_view content);

}  // namespace annex::test
