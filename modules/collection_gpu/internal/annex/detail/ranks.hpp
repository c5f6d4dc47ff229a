// Shares a collection's work among processes. The library knows no MPI: the program supplies this.
#pragma once

#include <string>

#include <annex/collection_gpu.hpp>

namespace annex::detail {

// The processes of one job. Several threads may send and receive at once, on different channels.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  virtual int count() const = 0;
  virtual int rank() const = 0;
  // Among the ranks of this machine.
  virtual int localRank() const = 0;
  virtual void send(int to, int channel, const std::string& message) = 0;
  virtual std::string receive(int from, int channel) = 0;
  // Ends this rank's part. A status other than 0 ends all ranks.
  virtual void finish(int status) = 0;
};

// CollectionMatcher::run() for every rank to call. Rank 0 owns the database and gets the progress
// and the summary. If it throws, the others wait until Ranks::finish() ends them.
ANNEX_API CollectionSummary runOnRanks(const CollectionMatcher& matcher, Ranks& ranks,
                                       const std::string& folder, const std::string& database,
                                       const ProgressCallback& progress);

}  // namespace annex::detail
