// Matches patterns with gaps and choices, for both back ends.
//
// The scan finds one run of the pattern. The data is divided into tiles as long as the pattern's
// gaps can stretch, and the first occurrence of that run in a tile looks for all matches around the
// tile. Each run's place only ever moves forward in that search, so the time is linear in the data
// whatever it holds. Neighbouring tiles can find the same match.
#pragma once

#include "matching.hpp"

namespace annex::search {

constexpr int kMaxRuns = 64;

// These records lie in one array of numbers, and point to each other by their places in it.
struct Shape {
  struct Choice {
    uint32_t offset;
    uint32_t length;
    uint32_t firstWord;  // each option starts a new word
    uint32_t options;
    uint32_t isNegated;
  };
  struct Run {
    uint32_t firstWord;
    uint32_t length;
    uint32_t keyByte;
    uint32_t leastGap;  // before it
    uint32_t mostGap;
    uint32_t firstChoice;
    uint32_t choices;
  };

  uint32_t signature;
  uint32_t firstRun;
  uint32_t runs;
  uint32_t foundRun;     // the one that the scan finds
  uint32_t leastBefore;  // the bytes of a match before that run
  uint32_t mostBefore;
  uint32_t tile;
  WordBounds bounds;
};

// One thread seeks by itself. search(first, last) is as ShapeMatcher::seek().
struct SeekAlone {
  template <typename Search>
  ANNEX_HD int operator()(int first, int last, Search search) const {
    return search(first, last);
  }
};

// Several threads may run one matcher in step, with a `Seek` that divides each search among them.
template <typename Seek = SeekAlone>
class ShapeMatcher {
 public:
  // `place` is Entry::signature.
  ANNEX_HD ShapeMatcher(const Group& group, uint32_t place, const Span& span)
      : words_(group.words),
        numbers_(group.shapes),
        shape_(*reinterpret_cast<const Shape*>(group.shapes + (place - kHasShape))),
        runs_(reinterpret_cast<const Shape::Run*>(group.shapes + shape_.firstRun)),
        span_(span) {}

  ANNEX_HD uint32_t tile() const { return shape_.tile; }

  // Whether the found run also occurs just before `position`, so that findAround() would do
  // nothing.
  ANNEX_HD bool followsClosely(int position) const {
    constexpr int kReach = 64;
    return occursBefore(position, detail::greater(earliestFor(position), position - kReach));
  }

  // The bytes of the found run are at `position`. Calls found(start, signature).
  template <typename Found>
  ANNEX_HD void findAround(int position, Found found) const {
    const auto from = static_cast<int>(span_.from);
    const auto leastBefore = static_cast<int>(shape_.leastBefore);
    const int first = detail::greater(position - static_cast<int>(shape_.mostBefore), from);
    const int tileStart = position - position % static_cast<int>(shape_.tile);
    const int last = detail::lesser(tileStart + static_cast<int>(shape_.tile) - leastBefore,
                                    static_cast<int>(span_.to)) -
                     1;
    const Shape::Run& run = runs_[shape_.foundRun];
    if (position - leastBefore < from || first > last || !choicesHold(run, position)) return;
    if (!occursBefore(position, earliestFor(position))) findStarts(first, last, found);
  }

 private:
  // The first place in the tile of `position` that the found run can have.
  ANNEX_HD int earliestFor(int position) const {
    return detail::greater(position - position % static_cast<int>(shape_.tile),
                           static_cast<int>(span_.from + shape_.leastBefore));
  }

  // In steps that double, so that the work is in proportion to the distance.
  ANNEX_HD bool occursBefore(int position, int earliest) const {
    for (int end = position, step = 8; end > earliest; end -= step, step *= 2) {
      if (seek(runs_[shape_.foundRun], detail::greater(end - step, earliest), end - 1) < end)
        return true;
    }
    return false;
  }

  // places[i] is the first place that run i can still have. A run that is not found within its gap
  // sends the one before it further.
  template <typename Found>
  ANNEX_HD void findStarts(int first, int last, Found found) const {
    int places[kMaxRuns];
    const auto runs = static_cast<int>(shape_.runs);
    for (int i = 0; i < runs; ++i) places[i] = first;
    for (int i = 0;;) {
      const int end = i == 0 ? 0 : places[i - 1] + static_cast<int>(runs_[i - 1].length);
      const int limit = i == 0 ? last : end + static_cast<int>(runs_[i].mostGap);
      // NOLINTBEGIN(clang-analyzer-core.CallAndMessage): a shape has at least one run
      places[i] = seek(
          runs_[i], detail::greater(places[i], end + static_cast<int>(runs_[i].leastGap)), limit);
      // NOLINTEND(clang-analyzer-core.CallAndMessage)
      if (places[i] > limit) {
        if (i == 0 || places[i] >= static_cast<int>(span_.size)) return;
        places[i - 1] += places[i] - limit;
        --i;
      } else if (++i == runs) {
        if (standsAlone(places[0], places[i - 1] + static_cast<int>(runs_[i - 1].length)))
          found(places[0], shape_.signature);
        ++places[0];
        i = 0;
      }
    }
  }

  ANNEX_HD bool standsAlone(int start, int end) const {
    if (shape_.bounds == WordBounds::None) return true;
    const int width = shape_.bounds == WordBounds::Bytes ? 1 : 2;
    const auto isOfWord = [&](int place) {
      if (place < 0 || place + width > static_cast<int>(span_.size)) return false;
      const int low = shape_.bounds == WordBounds::Utf16Be ? 1 : 0;
      const unsigned letter = span_.data[place + low];
      return (width == 1 || span_.data[place + 1 - low] == 0) &&
             (letter - '0' < 10 || (letter | 0x20) - 'a' < 26);
    };
    return !isOfWord(start - width) && !isOfWord(end);
  }

  ANNEX_HD bool bytesMatch(uint32_t firstWord, uint32_t length, int position) const {
    for (uint32_t i = 0; 8 * i < length; ++i) {
      const Word word = words_[firstWord + i];
      if ((span_.eightAt(position + int64_t{8} * i) & word.mask) != word.value) return false;
    }
    return true;
  }

  ANNEX_HD bool choicesHold(const Shape::Run& run, int position) const {
    const auto* choices = reinterpret_cast<const Shape::Choice*>(numbers_ + run.firstChoice);
    for (uint32_t c = 0; c < run.choices; ++c) {
      const Shape::Choice& choice = choices[c];
      const uint32_t stride = detail::divUp(choice.length, 8U);
      uint32_t option = 0;
      while (option < choice.options &&
             !bytesMatch(choice.firstWord + option * stride, choice.length,
                         position + static_cast<int>(choice.offset)))
        ++option;
      if ((option < choice.options) == (choice.isNegated != 0)) return false;
    }
    return true;
  }

  // The first place from `first` to `last` at which the run matches. If there is none, the first
  // place after those.
  ANNEX_HD int seek(const Shape::Run& run, int first, int last) const {
    return Seek()(first, last, [&](int from, int to) { return seekInOrder(run, from, to); });
  }

  ANNEX_HD int seekInOrder(const Shape::Run& run, int first, int last) const {
    constexpr uint64_t kEachByte = 0x0101010101010101;
    const Word word = words_[run.firstWord + run.keyByte / 8];
    const uint64_t value = (word.value >> run.keyByte % 8 * 8 & 0xff) * kEachByte;
    const uint64_t mask = (word.mask >> run.keyByte % 8 * 8 & 0xff) * kEachByte;
    const int end =
        detail::lesser(last, static_cast<int>(span_.size) - static_cast<int>(run.length)) + 1;
    for (int eight = first; eight < end; eight += 8) {
      const uint64_t differences = (span_.eightAt(int64_t{eight} + run.keyByte) & mask) ^ value;
      // The top bit of each byte that is 0, and perhaps of some after it.
      uint64_t equal = (differences - kEachByte) & ~differences & kEachByte << 7;
      for (int place = eight; equal != 0 && place < end; ++place, equal >>= 8) {
        if ((equal & 0x80) != 0 && bytesMatch(run.firstWord, run.length, place) &&
            choicesHold(run, place))
          return place;
      }
    }
    return detail::greater(first, last + 1);
  }

  const Word* words_;
  const uint32_t* numbers_;
  const Shape& shape_;
  const Shape::Run* runs_;
  const Span& span_;
};

}  // namespace annex::search
