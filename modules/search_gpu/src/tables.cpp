#include "tables.hpp"

#include <bitset>
#include <numeric>

#include "gaps.hpp"
#include "windows.hpp"

namespace annex::search {
namespace {

// The form's shortest period, from the failure function of Knuth, Morris and Pratt.
int periodOf(const Form& form) {
  std::vector<int> borders(form.size());
  const auto same = [&](int a, int b) {
    return form.value(a) == form.value(b) && form.mask(a) == form.mask(b);
  };
  for (int i = 1, border = 0; i < form.size(); ++i) {
    while (border > 0 && !same(i, border)) border = borders[border - 1];
    borders[i] = border += same(i, border) ? 1 : 0;
  }
  return form.size() - borders.back();
}

// Returns the index of the first word.
uint32_t appendWords(const Bytes& form, std::vector<Word>& words) {
  const auto first = static_cast<uint32_t>(words.size());
  for (int i = 0; i < form.size(); i += 8) {
    Word& word = words.emplace_back(Word{0, 0});
    std::memcpy(&word.value, &form.values[i], std::min(8, form.size() - i));
    std::memcpy(&word.mask, &form.masks[i], std::min(8, form.size() - i));
  }
  return first;
}

template <typename T>
uint32_t appendTo(std::vector<uint32_t>& numbers, const std::vector<T>& records) {
  const auto first = static_cast<uint32_t>(numbers.size());
  const auto* begin = reinterpret_cast<const uint32_t*>(records.data());
  numbers.insert(numbers.end(), begin, begin + records.size() * (sizeof(T) / sizeof(uint32_t)));
  return first;
}

// The byte that a search for the run looks at first.
uint32_t keyByteOf(const Run& run) {
  const auto worth = [&](int i) {
    return std::bitset<8>(run.mask(i)).count() *
           (run.value(i) == 0 || run.value(i) == 0xff ? 1 : 2);
  };
  int best = 0;
  for (int i = 1; i < run.size(); ++i) best = worth(i) > worth(best) ? i : best;
  return best;
}

// Returns what the form's entries have for a signature.
uint32_t appendShape(const Form& form, Tables& tables, uint32_t& longestTile) {
  if (form.whole.empty()) return form.signature;
  Shape shape{static_cast<uint32_t>(form.signature),
              0,
              0,
              static_cast<uint32_t>(form.run),
              0,
              0,
              1,
              form.bounds};
  std::vector<Shape::Run> runs;
  for (const Run& run : form.whole) {
    std::vector<Shape::Choice> choices;
    for (const Choice& choice : run.choices) {
      choices.push_back({static_cast<uint32_t>(choice.offset),
                         static_cast<uint32_t>(choice.options[0].size()),
                         static_cast<uint32_t>(tables.words.size()),
                         static_cast<uint32_t>(choice.options.size()), choice.isNegated ? 1U : 0U});
      for (const Bytes& option : choice.options) appendWords(option, tables.words);
    }
    if (runs.size() <= shape.foundRun) {
      const uint32_t before = runs.empty() ? 0 : runs.back().length;
      shape.leastBefore += before + run.leastGap;
      shape.mostBefore += before + run.mostGap;
    }
    shape.tile += run.mostGap - run.leastGap;
    runs.push_back({appendWords(run, tables.words), static_cast<uint32_t>(run.size()),
                    keyByteOf(run), run.leastGap, run.mostGap, appendTo(tables.shapes, choices),
                    static_cast<uint32_t>(choices.size())});
  }
  longestTile = std::max(longestTile, shape.tile);
  shape.firstRun = appendTo(tables.shapes, runs);
  shape.runs = static_cast<uint32_t>(runs.size());
  return kHasShape | appendTo(tables.shapes, std::vector{shape});
}

GroupTables tablesOf(const WindowGroup& chosen, Tables& tables) {
  GroupTables group{
      WindowHash::ofWidth(chosen.width, chosen.fold), chosen.width, chosen.stride, 0, {}, {}};
  std::vector<Entry>& entries = group.entries;
  for (const Window& window : chosen.windows) {
    const Form& form = *window.form;
    const uint32_t signature = appendShape(form, tables, group.longestTile);
    tables.words.push_back({static_cast<uint64_t>(periodOf(form)), 0});
    const uint32_t firstWord = appendWords(form, tables.words);
    for (int anchor = window.anchor; anchor < window.anchor + chosen.stride; ++anchor) {
      const WindowBits bits(form, anchor, chosen.width, chosen.fold);
      uint64_t subset = 0;
      do {
        entries.push_back({group.hash(bits.value | subset), signature, firstWord,
                           static_cast<uint16_t>(anchor), static_cast<uint16_t>(form.size() - 1)});
        subset = (subset - bits.free) & bits.free;
      } while (subset != 0);
    }
  }
  // A window has an entry for each value of its wildcard bits. Two of them may have the same hash,
  // and would then report a match twice.
  const auto keyOf = [](const Entry& e) { return std::tie(e.hash, e.firstWord, e.anchor); };
  std::sort(entries.begin(), entries.end(),
            [&](const Entry& a, const Entry& b) { return keyOf(a) < keyOf(b); });
  entries.erase(std::unique(entries.begin(), entries.end(),
                            [&](const Entry& a, const Entry& b) { return keyOf(a) == keyOf(b); }),
                entries.end());
  // With about four buckets per entry, most of the filter's false positives end at an empty bucket.
  const int bits = std::min({bitsFor(4 * entries.size()), 8 * chosen.width, 23});
  group.bucketShift = 32 - bits;
  group.buckets.resize((size_t{1} << bits) + 1);
  for (const Entry& entry : entries) ++group.buckets[(entry.hash >> group.bucketShift) + 1];
  std::partial_sum(group.buckets.begin(), group.buckets.end(), group.buckets.begin());
  return group;
}

}  // namespace

std::vector<uint32_t> GroupTables::makeFilter(size_t mostWords) const {
  // A filter of 32 words has one word per shared-memory bank, and so no bank conflicts. For
  // two-byte windows, 2048 words have a bit for every value.
  const size_t wanted = width == 1   ? 32
                        : width == 2 ? 2048
                                     : size_t{1} << bitsFor(8 * entries.size());
  std::vector<uint32_t> words(std::clamp<size_t>(wanted, 32, mostWords));
  const Filter filter{nullptr, 32 - bitsFor(words.size())};
  for (const Entry& entry : entries) words[entry.hash >> filter.shift] |= filter.bitsOf(entry.hash);
  return words;
}

Group GroupTables::view(const uint32_t* filter, size_t filterWords, const uint32_t* bucketData,
                        const Entry* entryData, const Word* words, const uint32_t* shapes) const {
  return {hash,
          stride,
          entries[0].hash == 0,
          {filter, 32 - bitsFor(filterWords)},
          bucketShift,
          bucketData,
          entryData,
          words,
          shapes,
          longestTile};
}

Tables::Tables(std::vector<Signature> list) : signatures(std::move(list)) {
  const std::vector<Form> forms = formsOf(signatures);
  keys = {bitsFor(signatures.size())};
  mostPerOffset = signatures.size();
  for (const Form& form : forms) {
    overlap = std::max(overlap, longestOf(form) - 1);
    if (form.bounds != WordBounds::None) lead = kWordContext;
    mayRepeat = mayRepeat || form.mayRepeat;
    // Two tiles can reach one offset.
    mostPerOffset += form.mayRepeat ? 2 : 0;
  }
  for (const WindowGroup& chosen : chooseWindows(forms)) groups.push_back(tablesOf(chosen, *this));
}

}  // namespace annex::search
