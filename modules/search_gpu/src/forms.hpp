// Turns signatures into forms. A form is the bytes by which one pattern of a signature is found:
// all of a plain pattern, or the rarest run of one with gaps or choices.
#pragma once

#include <annex/search_gpu.hpp>

#include "matching.hpp"
#include "pattern.hpp"

namespace annex::search {

constexpr size_t kMaxSignatures = 1000000;

struct Form : Bytes {
  int signature = 0;
  Pattern whole{};  // empty if these bytes are all of it
  int run = 0;      // which of those runs this is
  bool mayRepeat =
      false;  // it may report an offset twice, or one that another of its signature does
  WordBounds bounds = WordBounds::None;
};

// An error message starts with `place` and `number`, as in "line 3".
std::vector<Form> formsOf(const Signature& signature, const char* place, size_t number);

std::vector<Form> formsOf(const std::vector<Signature>& signatures);

// The most bytes from the start of a match that it depends on.
uint32_t longestOf(const Form& form);

// signature_file.cpp. Writes and reads the saved searcher, in format version 1.
void writeSignatures(cv::FileStorage& storage, const std::vector<Signature>& signatures);
std::vector<Signature> readSignatures(const cv::FileNode& map);

}  // namespace annex::search
