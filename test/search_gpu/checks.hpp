#pragma once

#include <annex/search_gpu.hpp>

#include "reference/search.hpp"
#include "support/backend_test.hpp"

namespace annex::test {

using reference::Matches;

inline SignatureSearcher::Sink into(Matches& matches) {
  return [&](const std::vector<SignatureMatch>& batch) {
    for (const SignatureMatch& match : batch) matches.emplace_back(match.offset, match.signature);
    return true;
  };
}

inline cv::Mat rowOf(const std::string& data) {
  return cv::Mat(1, static_cast<int>(data.size()), CV_8U, const_cast<char*>(data.data())).clone();
}

inline Matches matchesOf(const GpuMat& found) {
  cv::Mat rows;
  found.download(rows);
  Matches matches;
  const auto* first = reinterpret_cast<const SignatureMatch*>(rows.data);
  into(matches)({first, first + rows.rows});
  return matches;
}

inline Matches matchesIn(const std::string& data, const std::vector<Signature>& signatures) {
  Matches matches;
  SignatureSearcher::create(signatures)->searchMemory(data.data(), data.size(), into(matches));
  return matches;
}

inline std::string randomBytes(size_t size, cv::RNG& rng, const std::string& alphabet = "") {
  std::string bytes(size, 0);
  for (char& byte : bytes)
    byte = alphabet.empty() ? static_cast<char>(rng(256)) : alphabet[rng(alphabet.size())];
  return bytes;
}

}  // namespace annex::test
