// Images in the Expert Witness Format, through libewf.
#include <algorithm>
#include <mutex>
#include <stdexcept>

#include <sys/resource.h>

#include "search/disk.hpp"

#ifdef ANNEX_WITH_EWF
#include <libewf.h>
#endif

namespace annex::samples {

#ifdef ANNEX_WITH_EWF
namespace {

class Handle {
 public:
  explicit Handle(const std::string& path) {
    char** names = nullptr;
    int count = 0;
    const bool opens = libewf_handle_initialize(&handle_, nullptr) == 1 &&
                       libewf_glob(path.c_str(), path.size(), LIBEWF_FORMAT_UNKNOWN, &names, &count,
                                   nullptr) == 1 &&
                       libewf_handle_open(handle_, names, count, LIBEWF_OPEN_READ, nullptr) == 1 &&
                       libewf_handle_get_media_size(handle_, &size, nullptr) == 1 &&
                       libewf_handle_get_bytes_per_sector(handle_, &sector, nullptr) == 1;
    if (names != nullptr) libewf_glob_free(names, count, nullptr);
    if (opens) return;
    libewf_handle_free(&handle_, nullptr);
    throw std::runtime_error(
        "libewf cannot open it; its segments must be named .E01, .E02 and so on");
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { libewf_handle_free(&handle_, nullptr); }

  libewf_handle_t* get() const { return handle_; }

  ReadResult read(uint64_t offset, char* data, size_t bytes) const {
    // A read that fails gives nothing, so each takes no more than a usual chunk.
    constexpr size_t kChunk = 1 << 15;
    ReadResult result;
    while (result.bytes < bytes) {
      const uint64_t at = offset + result.bytes;
      const size_t wanted = std::min(bytes - result.bytes, kChunk - at % kChunk);
      if (libewf_handle_seek_offset(handle_, static_cast<off64_t>(at), SEEK_SET, nullptr) < 0 ||
          libewf_handle_read_buffer(handle_, data + result.bytes, wanted, nullptr) !=
              static_cast<ssize_t>(wanted))
        return {result.bytes, "the image lacks this part"};
      if (isDamaged(at, wanted)) return {result.bytes, "the image is damaged or cut short here"};
      result.bytes += wanted;
    }
    return result;
  }

  size64_t size = 0;
  uint32_t sector = 0;

 private:
  // libewf gives zeros for a chunk that fails its checksum, and lists it. The list is sorted.
  bool isDamaged(uint64_t offset, size_t bytes) const {
    uint32_t end = 0;
    libewf_handle_get_number_of_checksum_errors(handle_, &end, nullptr);
    for (uint32_t low = 0; low < end;) {
      const uint32_t middle = (low + end) / 2;
      uint64_t first = 0;
      uint64_t count = 0;
      libewf_handle_get_checksum_error(handle_, middle, &first, &count, nullptr);
      if (first * sector >= offset + bytes) {
        end = middle;
      } else if ((first + count) * sector <= offset) {
        low = middle + 1;
      } else {
        return true;
      }
    }
    return false;
  }

  libewf_handle_t* handle_ = nullptr;
};

// A handle is for one thread, and unpacking is the slow part, so each reader has its own.
class EwfDisk final : public Disk {
 public:
  explicit EwfDisk(const std::string& path) : path_(path) {
    const Handle& first = *idle_.emplace_back(std::make_unique<Handle>(path));
    size_ = first.size;
    isIncomplete = libewf_handle_segment_files_corrupted(first.get(), nullptr) != 0;
    if (isIncomplete) notes.emplace_back("a segment of this E01 image is missing or damaged");
    uint32_t ranges = 0;
    libewf_handle_get_number_of_acquiry_errors(first.get(), &ranges, nullptr);
    if (ranges > 0)
      notes.push_back(std::to_string(ranges) +
                      " ranges of sectors could not be read when the image was made");
  }

  uint64_t size() const override { return size_; }

  ReadResult read(uint64_t offset, char* data, size_t size) override {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Handle> handle;
    if (!idle_.empty()) {
      handle = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    if (!handle) handle = std::make_unique<Handle>(path_);
    ReadResult result = handle->read(offset, data, size);
    lock.lock();
    idle_.push_back(std::move(handle));
    return result;
  }

 private:
  std::string path_;
  uint64_t size_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Handle>> idle_;
};

}  // namespace

std::unique_ptr<Disk> openEwf(const std::string& path) {
  // Each reader keeps every segment open: libewf misreads when it is told to close some.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return std::make_unique<EwfDisk>(path);
}
#else
std::unique_ptr<Disk> openEwf(const std::string& /*path*/) {
  throw std::runtime_error("this build was made without libewf");
}
#endif

}  // namespace annex::samples
