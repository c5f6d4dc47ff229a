// Disks and pipes, block by block.
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <set>
#include <system_error>
#include <utility>

#include <annex/detail/sequencer.hpp>

#include "evidence/containers.hpp"
#include "evidence/walker.hpp"

namespace annex::search {

struct Fault {
  uint64_t from;
  uint64_t to;
  std::string cause;
};

namespace {

constexpr size_t kBlockBytes = 4 << 20;
constexpr uint64_t kSector = 512;

enum class Arrival { Full, Paused, Ended };

// Appends what comes within a fifth of a second. `error` is set at a fault.
Arrival receive(const Descriptor& file, std::vector<char>& buffer, size_t& filled, int& error) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(200);
  while (filled < buffer.size()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    if (left <= 0 || !file.isReadable(static_cast<int>(left))) return Arrival::Paused;
    const ssize_t got = read(file.number(), &buffer[filled], buffer.size() - filled);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) error = errno;
    if (got <= 0) return Arrival::Ended;
    filled += got;
  }
  return Arrival::Full;
}

}  // namespace

struct Walker::Block {
  std::unique_ptr<char[]> bytes;
  std::vector<Found> stretches;  // between the faults
  std::vector<Fault> faults;     // cut to the block's own range
};

Walker::Block Walker::readBlock(Disk& disk, uint64_t from, uint64_t to,
                                BackEnds::Streams& streams) {
  const uint64_t base = from - std::min<uint64_t>(from, before_);
  const uint64_t end = std::min<uint64_t>(to + after_, disk.size());
  Block block{std::unique_ptr<char[]>(new char[end - base]), {}, {}};
  for (uint64_t at = base; at < to;) {
    char* bytes = block.bytes.get() + (at - base);
    const ReadResult result = disk.read(at, bytes, end - at);
    const uint64_t stop = at + result.bytes;
    const Excerpt excerpt{{bytes, result.bytes}, at, std::max(at, from), std::min(stop, to)};
    if (excerpt.from < excerpt.to)
      backEnds_.run(streams,
                    [&](Stream& stream) { block.stretches.push_back(findIn(excerpt, stream)); });
    at = std::min((stop / kSector + 1) * kSector, end);
    if (stop < from || stop >= to) continue;
    if (block.faults.empty() || block.faults.back().to < stop)
      block.faults.push_back({stop, at, result.fault});
    block.faults.back().to = at;
    if (!options_.skipErrors) break;
  }
  return block;
}

void Walker::searchDisk(const std::string& path, Disk& disk) {
  const std::string place = path + ": ";
  for (const std::string& text : disk.notes) note(place + text);
  if (!disk.missing.empty()) note(place + disk.missing, true);
  const uint64_t length = std::max<uint64_t>(kBlockBytes, after_ / kSector * 2 * kSector);
  const size_t blocks = (disk.size() + length - 1) / length;
  std::vector<BackEnds::Streams> streams(std::clamp<size_t>(blocks, 1, cv::getNumThreads()));
  std::optional<Fault> open;
  const auto close = [&] {
    if (open)
      note(place +
           cv::format("skipped %ju bytes from offset %ju: ", uintmax_t{open->to - open->from},
                      uintmax_t{open->from}) +
           open->cause);
    open.reset();
  };
  const auto produce = [&](int thread, size_t i) {
    return readBlock(disk, i * length, std::min((i + 1) * length, disk.size()), streams[thread]);
  };
  detail::mapInOrder(
      blocks, static_cast<int>(streams.size()), produce, [&](size_t i, const Block& block) {
        for (const Found& found : block.stretches) deliver(path, found);
        for (const Fault& fault : block.faults) {
          if (!options_.skipErrors) {
            note(place + "cannot be read at offset " + std::to_string(fault.from) + ": " +
                     fault.cause + "; the option to skip errors goes on after it",
                 true);
            return false;
          }
          if (open && open->to < fault.from) close();
          open = Fault{open ? open->from : fault.from, fault.to, fault.cause};
        }
        return report(std::min((i + 1) * length, disk.size()), disk.size());
      });
  close();
}

// When the input pauses, the matches so far are delivered although a longer one may still start
// before them. Their range is searched again with the next bytes, and those that were delivered are
// skipped.
void Walker::searchPipe(const std::string& path, const Descriptor& file, bool isNamed) {
  std::vector<char> buffer(before_ + after_ + (1 << 16));
  size_t filled = 0;
  Excerpt excerpt{{}, 0, 0, 0};
  std::set<std::pair<uint64_t, int>> delivered;
  bool isLookedAt = false;
  bool isIdle = false;  // all that has arrived has been searched
  int error = 0;
  for (Arrival arrival = Arrival::Full;
       arrival != Arrival::Ended && report(excerpt.base + filled, 0);) {
    const size_t known = filled;
    arrival = receive(file, buffer, filled, error);
    if (arrival == Arrival::Paused && filled == known && std::exchange(isIdle, true)) continue;
    isIdle = arrival == Arrival::Paused;
    excerpt.bytes = {buffer.data(), filled};
    if (!isLookedAt && (filled >= kMagicBytes || arrival == Arrival::Ended)) {
      warnIfPacked(path, excerpt.bytes, isNamed);
      isLookedAt = true;
    }
    const uint64_t settled =
        std::max(excerpt.end() - std::min<uint64_t>(after_, filled), excerpt.from);
    excerpt.to = arrival == Arrival::Full ? settled : excerpt.end();
    const auto sink = [&](const std::vector<SignatureMatch>& matches) {
      std::vector<SignatureMatch> fresh;
      for (const SignatureMatch& match : matches) {
        const bool isOpen = arrival == Arrival::Paused && match.offset >= settled;
        // Whether a word ends can depend on bytes that are still to come.
        const bool mayGoOn = isOpen && match.offset + searcher_.getLongestMatch() > excerpt.end() &&
                             (searcher_.getSignatures()[match.signature].flags &
                              (Signature::FullWord | Signature::FullWordUtf16Le)) != 0;
        if (mayGoOn || delivered.count({match.offset, match.signature}) > 0) continue;
        fresh.push_back(match);
        if (isOpen) delivered.emplace(match.offset, match.signature);
      }
      return deliver(path, excerpt, fresh);
    };
    backEnds_.run(own_, [&](Stream& stream) { find(excerpt, sink, stream); });
    delivered.erase(delivered.begin(), delivered.lower_bound({settled, 0}));
    const size_t dropped =
        settled - excerpt.base - std::min<uint64_t>(before_, settled - excerpt.base);
    std::memmove(buffer.data(), buffer.data() + dropped, filled -= dropped);
    excerpt.base += dropped;
    excerpt.from = settled;
    if (arrival == Arrival::Full && buffer.size() < 2 * after_ + kBlockBytes)
      buffer.resize(2 * buffer.size());
  }
  if (error != 0)
    throw InputError(path + ": cannot be read at offset " + std::to_string(excerpt.base + filled) +
                     ": " + std::generic_category().message(error));
}

}  // namespace annex::search
