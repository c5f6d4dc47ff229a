#include "windows.hpp"

#include <bitset>
#include <cmath>

#include "matching.hpp"

namespace annex::search {
namespace {

constexpr int kWidths[] = {8, 4, 2, 1};
// Eight fixed bytes hold a 5-byte window at each of the 4 alignments, so hashing every fourth
// position finds the pattern.
constexpr int kSampledWidth = 5;
constexpr int kSampledStride = 4;
constexpr uint32_t kKeepCase = 0xffffffff;
constexpr uint32_t kFoldCase = 0xdfdfdfdf;

// The step between the anchors that are tried. A long form has many good windows, so it is enough
// to try a subset that covers all its bytes.
int anchorStep(const Form& form) { return std::clamp((form.size() - 1) / 8 - 2, 1, 8); }

// Visits every `step`-th anchor, and always the last one.
template <typename Visit>
void forAnchors(const Form& form, int width, int step, Visit visit) {
  const int last = form.size() - width;
  for (int anchor = 0; last >= 0 && anchor < last + step; anchor += step)
    visit(std::min(anchor, last));
}

// A rough log2 of the probability that a disk image or a text has byte i of the form, given the
// window's bytes before it.
float likelihoodOf(const Form& form, int anchor, int i) {
  const int value = form.value(i);
  if (form.mask(i) < 0xff && form.mask(i) != 0xdf) return form.mask(i) == 0 ? 0 : -2;
  if (i > anchor && value == form.value(i - 1)) return -1;
  if (value == 0) return -1.5F;
  if (value == ' ' || ((value | 0x20) >= 'a' && (value | 0x20) <= 'z')) return -3.5F;
  return value == 0xff || value < 0x80 ? -5 : -8;
}

float windowLikelihood(const Form& form, int anchor, int width) {
  float sum = 0;
  for (int i = anchor; i < anchor + width; ++i) sum += likelihoodOf(form, anchor, i);
  return sum;
}

// Whether a run of `byte` would hit this window everywhere. Disks are full of such runs.
bool isRunOf(uint64_t byte, const WindowBits& bits, int width) {
  return (byte * 0x0101010101010101 & ~bits.free & ~uint64_t{0} >> (64 - 8 * width)) == bits.value;
}

uint64_t unionOfBytes(uint64_t value) {
  for (const int shift : {32, 16, 8}) value |= value >> shift;
  return value & 0xff;
}

// Counts how often each window occurs in the forms themselves. A window that is common in the
// patterns is probably common in the data too, and it makes long hash buckets.
class Census {
 public:
  Census(const std::vector<Form>& forms, uint32_t fold) : fold_(fold) {
    size_t bytes = 0;
    for (const Form& form : forms) bytes += form.values.size();
    shift_ = 64 - std::clamp(bitsFor(8 * bytes), 8, 24);
    counts_.resize(size_t{1} << (64 - shift_));
    for (const Form& form : forms) {
      const int step = anchorStep(form);
      forAnchors(form, 4, step, [&](int anchor) { add(WindowBits(form, anchor, 4, fold_).value); });
      forAnchors(form, 8, step, [&](int anchor) { add(WindowBits(form, anchor, 8, fold_).value); });
    }
  }

  float commonness(uint64_t value, int width) const {
    if (width < 4) return 0;
    const float whole = countOf(value);
    const float halves = width == 8 ? countOf(value & 0xffffffff) * countOf(value >> 32) : 1;
    return std::log2(whole * whole * halves);
  }

 private:
  size_t placeOf(uint64_t value) const { return value * 0x9e3779b97f4a7c15 >> shift_; }
  float countOf(uint64_t value) const { return std::max<uint16_t>(counts_[placeOf(value)], 1); }
  void add(uint64_t value) {
    uint16_t& count = counts_[placeOf(value)];
    if (count < UINT16_MAX) ++count;
  }

  uint32_t fold_;
  int shift_;
  std::vector<uint16_t> counts_;
};

struct Pick {
  int anchor = -1;
  bool run = false;
  uint64_t byte = 0;  // of the run
};

// Chooses the form's rarest window of this width. Each value of a window's wildcard bits takes a
// table entry, so a window may have at most `mostFreeBits` of them.
Pick bestOfWidth(const Form& form, int width, uint32_t fold, size_t mostFreeBits,
                 const Census& census) {
  constexpr float kRunCost = 1000;
  Pick best;
  float least = HUGE_VALF;
  const auto consider = [&](int anchor) {
    const WindowBits bits(form, anchor, width, fold);
    if (bits.free != 0 && std::bitset<64>(bits.free).count() > mostFreeBits) return;
    const uint64_t byte = unionOfBytes(bits.value);
    const bool run = isRunOf(byte, bits, width);
    const float cost = census.commonness(bits.value, width) +
                       windowLikelihood(form, anchor, width) / 2 +
                       (!run        ? 0
                        : byte == 0 ? 2 * kRunCost
                                    : kRunCost);
    if (cost >= least) return;
    least = cost;
    best = {anchor, run, byte};
  };
  forAnchors(form, width, anchorStep(form), consider);
  if (anchorStep(form) > 1 && (best.anchor < 0 || best.run)) forAnchors(form, width, 1, consider);
  return best;
}

// Whether the scan may hash only every fourth position, with 5-byte windows. That is faster as long
// as those narrower windows are still rare in the data.
bool maySample(const std::vector<Window>& windows, uint32_t fold) {
  constexpr double kMostHitsPerWord = 0.01;
  double hits = 0;
  for (const Window& window : windows) {
    for (int anchor = window.anchor; anchor < window.anchor + kSampledStride; ++anchor) {
      const WindowBits bits(*window.form, anchor, kSampledWidth, fold);
      if (isRunOf(unionOfBytes(bits.value), bits, kSampledWidth)) return false;
      hits += std::exp2(windowLikelihood(*window.form, anchor, kSampledWidth));
    }
  }
  return hits <= kMostHitsPerWord;
}

}  // namespace

WindowBits::WindowBits(const Form& form, int anchor, int width, uint32_t fold) {
  const uint64_t kept = (uint64_t{fold} << 32 | fold) >> (64 - 8 * width);
  uint64_t mask = 0;
  std::memcpy(&value, &form.values[anchor], width);
  std::memcpy(&mask, &form.masks[anchor], width);
  value &= kept;
  free = ~mask & kept;
}

std::vector<WindowGroup> chooseWindows(const std::vector<Form>& forms) {
  constexpr size_t kFewForms = 10000;
  const auto ignoresCase = [](const Form& form) {
    return form.masks.find('\xdf') != std::string::npos;
  };
  const uint32_t fold =
      std::any_of(forms.begin(), forms.end(), ignoresCase) ? kFoldCase : kKeepCase;
  const Census census(forms, fold);
  std::vector<WindowGroup> groups;
  for (const int width : kWidths) {
    groups.push_back({width, 1, fold, {}});
    // Case folding turns a space into a zero byte, which makes some windows look like runs of one
    // byte. Their forms can use a group without folding.
    if (fold != kKeepCase) groups.push_back({width, 1, kKeepCase, {}});
  }
  for (const Form& form : forms) {
    WindowGroup* home = nullptr;
    Pick chosen;
    for (WindowGroup& group : groups) {
      // The last group takes whatever is left.
      const bool isLast = home == nullptr && &group == &groups.back();
      const size_t mostFreeBits = isLast || (group.width >= 4 && forms.size() <= kFewForms) ? 8 : 4;
      const Pick pick = bestOfWidth(form, group.width, group.fold, mostFreeBits, census);
      if (pick.anchor < 0) continue;
      // Move to a later group, which is narrower or unfolded, only to avoid a window that matches a
      // run of one byte, above all a run of zeros.
      if (home == nullptr || !pick.run || (chosen.byte == 0 && pick.byte != 0)) {
        home = &group;
        chosen = pick;
      }
      if (!pick.run) break;
    }
    CV_Assert(home != nullptr);
    home->windows.push_back({&form, chosen.anchor});
  }
  if (maySample(groups[0].windows, fold)) {
    groups[0].width = kSampledWidth;
    groups[0].stride = kSampledStride;
  }
  const auto isEmpty = [](const WindowGroup& group) { return group.windows.empty(); };
  groups.erase(std::remove_if(groups.begin(), groups.end(), isEmpty), groups.end());
  return groups;
}

}  // namespace annex::search
