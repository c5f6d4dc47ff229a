#include "evidence/disk.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <sys/stat.h>

#include "evidence/containers.hpp"

namespace annex::search {
namespace {

// A part is opened for each read, since an image can have more parts than a process has
// descriptors.
class RawDisk final : public Disk {
 public:
  explicit RawDisk(const std::vector<std::string>& parts) : parts_(parts), starts_{0} {
    for (const std::string& part : parts) {
      const off_t bytes = lseek(Descriptor(part).number(), 0, SEEK_END);
      if (bytes < 0) throw InputError(part + ": " + std::generic_category().message(errno));
      starts_.push_back(starts_.back() + bytes);
    }
  }

  uint64_t size() const override { return starts_.back(); }

  ReadResult read(uint64_t offset, char* data, size_t size) override {
    ReadResult result;
    while (result.bytes < size && result.fault.empty()) {
      const uint64_t at = offset + result.bytes;
      const size_t part =
          std::upper_bound(starts_.begin(), starts_.end(), at) - starts_.begin() - 1;
      const Descriptor file(parts_[part]);
      const ssize_t got = pread(file.number(), data + result.bytes,
                                std::min<uint64_t>(size - result.bytes, starts_[part + 1] - at),
                                static_cast<off_t>(at - starts_[part]));
      if (got > 0) result.bytes += got;
      if (got == 0) result.fault = "the file has become shorter";
      if (got < 0 && errno != EINTR) result.fault = std::generic_category().message(errno);
    }
    return result;
  }

 private:
  std::vector<std::string> parts_;
  std::vector<uint64_t> starts_;
};

}  // namespace

Descriptor::Descriptor(const std::string& path)
    : number_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                          : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) {
  if (number_ < 0) throw InputError(path + ": " + std::generic_category().message(errno));
}

Descriptor::~Descriptor() { close(number_); }

bool Descriptor::isReadable(int milliseconds) const {
  pollfd request{number_, POLLIN, 0};
  const int ready = poll(&request, 1, milliseconds);
  return ready > 0 || (ready < 0 && errno != EINTR);
}

std::string Descriptor::magic() const {
  struct stat facts{};
  if (fstat(number_, &facts) != 0 || !(S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode))) return {};
  std::string start(kMagicBytes, 0);
  start.resize(std::max<ssize_t>(pread(number_, start.data(), start.size(), 0), 0));
  return start;
}

std::unique_ptr<Disk> openRaw(const std::vector<std::string>& parts) {
  return std::make_unique<RawDisk>(parts);
}

}  // namespace annex::search
