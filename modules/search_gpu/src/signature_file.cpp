// The saved form of a searcher.
#include <annex/detail/storage.hpp>

#include "forms.hpp"

namespace annex::search {
namespace {

using detail::require;

constexpr const char* kOwner = "SignatureSearcher";
constexpr int kFormatVersion = 1;
constexpr int kAllFlags = 127;

}  // namespace

// Stored as one row of numbers: the count, then for each signature its flags, its length and its
// bytes. Strings are not used, because cv::FileStorage does not read every string back unchanged.
void writeSignatures(cv::FileStorage& storage, const std::vector<Signature>& signatures) {
  std::vector<int> numbers{static_cast<int>(signatures.size())};
  for (const Signature& signature : signatures) {
    numbers.push_back(signature.flags);
    numbers.push_back(static_cast<int>(signature.text.size()));
    for (const char letter : signature.text) numbers.push_back(static_cast<uint8_t>(letter));
  }
  if (storage.isOpened()) storage << "formatVersion" << kFormatVersion << "signatures" << numbers;
}

std::vector<Signature> readSignatures(const cv::FileNode& map) {
  require(map.isMap(), kOwner, ": the stored searcher is not a map");
  detail::requireFormatUpTo(map, kOwner, kFormatVersion);
  const cv::FileNode list = map["signatures"];
  cv::FileNodeIterator number = list.begin();
  std::vector<Signature> signatures;
  const auto next = [&](int most) {
    const int value = number != list.end() && (*number).isInt() ? static_cast<int>(*number++) : -1;
    require(value >= 0 && value <= most, kOwner, ": the stored signature ", signatures.size(),
            " is damaged");
    return value;
  };
  for (int left = next(kMaxSignatures); left > 0; --left) {
    Signature signature{"", next(kAllFlags)};
    for (int bytes = next(1 << 20); bytes > 0; --bytes)
      signature.text += static_cast<char>(next(255));
    signatures.push_back(std::move(signature));
  }
  require(number == list.end(), kOwner, ": there are more stored signatures than their count");
  return signatures;
}

}  // namespace annex::search
