// Every reader of files, behind one function.
#pragma once

#include <array>
#include <string_view>

namespace annex::test {

// Each has a file of this name in test/readers/files.
inline constexpr std::array kTextReaders{
    "points.csv",  "sequences.csv", "series.csv",  "letters.fa",  "rules.yar",    "scalpel.conf",
    "matrix.mtx",  "patterns.txt",  "model.yml",   "tuning.json", "searcher.xml", "optimizer.yml",
    "session.yml", "pairs.txt",     "problem.bal", "cameras.txt", "images.txt",   "points3D.txt"};
inline constexpr std::array kBinaryReaders{"cameras.bin", "images.bin", "points3D.bin",
                                           "photo.jpg",   "photo.png",  "photo.tif"};

// Reads `content` and uses the result. Returns false if it was refused with a message.
bool reads(std::string_view reader, std::string_view content);

}  // namespace annex::test
