// The plain data and per-match arithmetic of matching many pairs of sets.
#pragma once

#include <vector>

#include "matcher/guidance.hpp"

namespace annex::match {

// The set with the most rows, which tells the width and type of all that have any.
inline const Descriptors& largestOf(const std::vector<Descriptors>& sets) {
  const Descriptors* most = sets.data();
  for (const Descriptors& set : sets) most = set.rows.rows >= most->rows.rows ? &set : most;
  return *most;
}

// The two nearest of each row of a pair's sets.
struct PairTables {
  int query;
  int train;
  View<Match> forward;
  View<Match> backward;  // null unless the check is mutual
  Key* ranks;            // work space, a key per query
};

// The tests that a match must pass.
struct Acceptance {
  float ratio;
  float maxDistance;
  bool ratioBothWays;
  bool needsSecond;  // a query with one candidate fails the ratio test

  // The match's ratio above its query, or kNoMatch if it is not accepted.
  ANNEX_HD Key rankOf(const PairTables& pair, int query) const {
    const Match* two = pair.forward.row(query);
    if (!passesForward(two)) return kNoMatch;
    float worst = two[0].distance / two[1].distance;
    if (pair.backward.data != nullptr) {
      const Match* back = pair.backward.row(two[0].train);
      if (back[0].train != query || (ratioBothWays && !passes(back))) return kNoMatch;
      if (ratioBothWays) worst = greater(worst, back[0].distance / back[1].distance);
    }
    return keyOf(worst, query);
  }

  ANNEX_HD bool passesForward(const Match* two) const {
    return two[0].train >= 0 && two[0].distance <= maxDistance && passes(two);
  }

  ANNEX_HD bool passes(const Match* two) const {
    return two[1].train >= 0 ? two[0].distance < ratio * two[1].distance : !needsSecond;
  }
};

// One search of one set against another, by their numbers.
struct Link {
  int query;
  int train;
  Mask mask;
  Table table;
  Guidance guide{};
  // In the search back of a mutual check, the finished table of the search forward. Only the rows
  // that its passing matches name need a result.
  View<Match> forward{};
  Acceptance acceptance{};

  bool isBackward() const { return forward.cols > 0; }
};

// The rows of GpuMatches.
struct PairRow {
  int query;
  int train;
  int first;
  int count;
};

struct MatchRow {
  int query;
  int train;
};

struct PairLists {
  View<PairRow> pairs;
  View<MatchRow> matches;
  View<float> distances;

  ANNEX_HD void write(int row, const PairTables& pair, Key rank) const {
    const Match& match = pair.forward(static_cast<int>(rank & 0xffffffffU), 0);
    matches(row, 0) = {match.query, match.train};
    distances(row, 0) = match.distance;
  }
};

}  // namespace annex::match
