#include "search_gpu/workloads.hpp"

#include <random>
#include <set>

namespace annex::perf {
namespace {

using Random = std::mt19937_64;

cv::Mat filled(int bytes, const std::function<void(uchar*, uchar*, Random&)>& fill) {
  constexpr int kPart = 1 << 22;
  cv::Mat data(1, bytes, CV_8U);
  cv::parallel_for_({0, (bytes - 1) / kPart + 1}, [&](const cv::Range& range) {
    for (int part = range.start; part < range.end; ++part) {
      Random random(100 + part);
      uchar* first = data.data + static_cast<size_t>(part) * kPart;
      fill(first, first + std::min(kPart, bytes - part * kPart), random);
    }
  });
  return data;
}

std::string randomString(size_t size, Random& random, int first = 0, int count = 256) {
  std::string text(size, 0);
  for (char& letter : text) letter = static_cast<char>(first + random() % count);
  return text;
}

void plant(Haystack& haystack, int copies, Random& random) {
  for (int i = 0; i < copies; ++i) {
    const size_t room = haystack.data.total() / copies;
    const SignatureMatch match{i * room + random() % (room - 32),
                               static_cast<int>(random() % haystack.signatures.size())};
    const std::string& text = haystack.signatures[match.signature].text;
    std::copy(text.begin(), text.end(), haystack.data.data + match.offset);
    haystack.planted.push_back(match);
  }
}

class Zipf {
 public:
  explicit Zipf(Random& random) {
    constexpr int kWords = 50000;
    constexpr double kPlacesOfFirst = 400000;
    for (int rank = 1; rank <= kWords; ++rank) {
      words_.push_back(randomString(2 + random() % 9, random, 'a', 26) + ' ');
      places_.insert(places_.end(), std::lround(kPlacesOfFirst / rank), rank - 1);
    }
  }
  // With a space after it.
  const std::string& draw(Random& random) const {
    return words_[places_[random() % places_.size()]];
  }

 private:
  std::vector<std::string> words_;
  std::vector<uint16_t> places_;
};

}  // namespace

Haystack randomHaystack(int bytes, int patterns, int copies) {
  Haystack haystack;
  haystack.data = filled(bytes, [](uchar* first, uchar* end, Random& random) {
    for (; first < end; first += 8) {
      const uint64_t word = random();
      std::memcpy(first, &word, std::min<size_t>(8, end - first));
    }
  });
  Random random(patterns + 1000000);
  for (int i = 0; i < patterns; ++i)
    haystack.signatures.push_back({randomString(8 + random() % 25, random)});
  plant(haystack, copies, random);
  return haystack;
}

Haystack textHaystack(int bytes, int patterns) {
  Random random(patterns + 1000000);
  const Zipf zipf(random);
  Haystack haystack;
  haystack.data = filled(bytes, [&](uchar* first, uchar* end, Random& own) {
    while (first < end) {
      const std::string& word = zipf.draw(own);
      first = std::copy_n(word.begin(), std::min<size_t>(word.size(), end - first), first);
    }
  });
  for (std::set<std::string> seen; seen.size() < static_cast<size_t>(patterns);) {
    const size_t wanted = 8 + random() % 25;
    std::string phrase = zipf.draw(random);
    do phrase += zipf.draw(random);
    while (phrase.size() <= wanted);
    phrase.pop_back();
    if (phrase.size() <= 32 && seen.insert(phrase).second) haystack.signatures.push_back({phrase});
  }
  return haystack;
}

Haystack gappedHaystack(int bytes, int patterns) {
  Haystack haystack = randomHaystack(bytes, 1, 0);
  haystack.signatures.clear();
  Random random(patterns + 1000000);
  const size_t room = bytes / patterns;
  for (int i = 0; i < patterns; ++i) {
    size_t at = i * room + random() % (room - 128);
    haystack.planted.push_back({at, i});
    std::string text;
    for (int run = 0; run < 3; ++run, at += random() % 33) {
      text += run > 0 ? "[0-32] " : "";
      for (const char byte : randomString(2 + random() % 3, random))
        text += cv::format("%02X ", haystack.data.data[at++] = static_cast<uchar>(byte));
    }
    haystack.signatures.push_back({text, Signature::Hex});
  }
  return haystack;
}

Haystack zeroHaystack(int bytes, int patterns, int copies) {
  Haystack haystack{cv::Mat::zeros(1, bytes, CV_8U), {}, {}};
  Random random(patterns + 1000000);
  for (int i = 0; i < patterns; ++i) {
    const std::string zeros(7 + random() % 22, 0);
    haystack.signatures.push_back({zeros + randomString(1 + random() % 4, random, 1, 255)});
  }
  plant(haystack, copies, random);
  return haystack;
}

}  // namespace annex::perf
