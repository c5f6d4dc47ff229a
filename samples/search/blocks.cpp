// Disks and pipes, block by block.
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <system_error>

#include <annex/detail/sequencer.hpp>

#include "search/containers.hpp"
#include "search/session.hpp"

namespace annex::samples {
namespace {

constexpr size_t kBlockBytes = 4 << 20;
constexpr uint64_t kSector = 512;

struct Fault {
  uint64_t from;
  uint64_t to;
  std::string cause;
};

enum class Arrival { Full, Paused, Ended };

// Appends what comes within a fifth of a second of the first byte. `error` is set at a fault.
Arrival receive(int descriptor, std::vector<char>& buffer, size_t& filled, int& error) {
  constexpr int kPatience = 200;
  std::optional<Stopwatch> clock;
  while (filled < buffer.size()) {
    pollfd request{descriptor, POLLIN, 0};
    const int left = clock ? kPatience - static_cast<int>(clock->milliseconds()) : -1;
    if ((clock && left <= 0) || poll(&request, 1, left) == 0) return Arrival::Paused;
    const ssize_t got = read(descriptor, &buffer[filled], buffer.size() - filled);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) error = errno;
    if (got <= 0) return Arrival::Ended;
    filled += got;
    if (!clock) clock.emplace();
  }
  return Arrival::Full;
}

}  // namespace

struct Session::Block {
  std::unique_ptr<char[]> bytes;
  std::vector<Found> stretches;  // between the faults
  std::vector<Fault> faults;     // cut to the block's own range
};

Session::Block Session::readBlock(Disk& disk, uint64_t from, uint64_t to,
                                  BackEnds::Streams& streams) {
  const uint64_t base = from - std::min<uint64_t>(from, finder_.before());
  const uint64_t end = std::min<uint64_t>(to + finder_.after(), disk.size());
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

void Session::searchDisk(const std::string& path, Disk& disk) {
  const std::string place = path + ": ";
  for (const std::string& text : disk.notes) note(place + text);
  failed_ = failed_ || disk.isIncomplete;
  const uint64_t length = std::max<uint64_t>(kBlockBytes, finder_.after() / kSector * 2 * kSector);
  const size_t blocks = (disk.size() + length - 1) / length;
  std::vector<BackEnds::Streams> streams(std::clamp<size_t>(blocks, 1, cv::getNumThreads()));
  if (blocks > 1 && isatty(STDERR_FILENO) != 0) progress_.emplace("MiB", disk.size() >> 20);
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
        for (const Found& found : block.stretches) print(path, found);
        std::cout.flush();
        for (const Fault& fault : block.faults) {
          if (!options_.skipErrors) {
            complain(place + "cannot be read at offset " + std::to_string(fault.from) + ": " +
                     fault.cause + "; --skip-errors goes on after it");
            return false;
          }
          if (open && open->to < fault.from) close();
          open = Fault{open ? open->from : fault.from, fault.to, fault.cause};
        }
        if (progress_) progress_->show(i * length >> 20);
        return std::cout.good();
      });
  close();
  if (progress_) progress_->clear();
  progress_.reset();
}

// When the input pauses, the matches so far are printed although a longer one may still start
// before them. Their range is searched again with the next bytes, and those that were printed are
// skipped.
void Session::searchPipe(const std::string& path, int descriptor, bool isNamed) {
  std::vector<char> buffer(finder_.before() + finder_.after() + (1 << 16));
  size_t filled = 0;
  Excerpt excerpt{{}, 0, 0, 0};
  std::set<std::pair<uint64_t, int>> printed;
  bool isLookedAt = false;
  int error = 0;
  for (Arrival arrival = Arrival::Full; arrival != Arrival::Ended && std::cout.good();) {
    arrival = receive(descriptor, buffer, filled, error);
    excerpt.bytes = {buffer.data(), filled};
    if (!isLookedAt && (filled >= kMagicBytes || arrival == Arrival::Ended)) {
      warnIfPacked(path, excerpt.bytes, isNamed);
      isLookedAt = true;
    }
    const uint64_t settled =
        std::max(excerpt.end() - std::min<uint64_t>(finder_.after(), filled), excerpt.from);
    excerpt.to = arrival == Arrival::Full ? settled : excerpt.end();
    const auto sink = [&](const std::vector<SignatureMatch>& hits) {
      std::vector<SignatureMatch> fresh;
      for (const SignatureMatch& hit : hits) {
        const Keywords::Origin& origin = keywords_.origins[hit.signature];
        const uint64_t twin =
            origin.encoding == Signature::Utf16Le ? hit.offset - 1 : hit.offset + 1;
        if (printed.count({hit.offset, hit.signature}) + printed.count({twin, origin.twin}) == 0)
          fresh.push_back(hit);
        if (arrival == Arrival::Paused && hit.offset + 1 >= settled)
          printed.emplace(hit.offset, hit.signature);
      }
      report_.add(path, excerpt, fresh);
      return std::cout.good();
    };
    backEnds_.run(own_, [&](Stream& stream) { finder_.find(excerpt, sink, stream); });
    if (arrival != Arrival::Ended) std::cout.flush();
    printed.erase(printed.begin(), printed.lower_bound({std::max<uint64_t>(settled, 1) - 1, 0}));
    const size_t dropped =
        settled - excerpt.base - std::min<uint64_t>(finder_.before(), settled - excerpt.base);
    std::memmove(buffer.data(), buffer.data() + dropped, filled -= dropped);
    excerpt.base += dropped;
    excerpt.from = settled;
    if (arrival == Arrival::Full && buffer.size() < 2 * finder_.after() + kBlockBytes)
      buffer.resize(2 * buffer.size());
  }
  if (error != 0)
    throw std::runtime_error(path + ": cannot be read at offset " +
                             std::to_string(excerpt.base + filled) + ": " +
                             std::generic_category().message(error));
}

}  // namespace annex::samples
