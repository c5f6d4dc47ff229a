// Images in the Expert Witness Format, through libewf. It is loaded on first use, so neither a
// build nor a program that never meets such an image needs it.
#include <algorithm>
#include <cstdio>
#include <mutex>

#include <sys/resource.h>

#include <opencv2/core.hpp>

#include <annex/detail/dynamic_library.hpp>
#include <annex/detail/pool.hpp>

#include "evidence/disk.hpp"

namespace annex::search {
namespace {

// These functions are the same in versions 2 and 3 of the library. The last argument of each can
// receive a description of an error.
struct Libewf {
  template <typename Result, typename... Arguments>
  struct Function {
    Function(const detail::DynamicLibrary& library, const char* name)
        : address(library.function<Result (*)(Arguments..., void*)>(name)) {}
    Result operator()(Arguments... arguments) const { return address(arguments..., nullptr); }

    Result (*address)(Arguments..., void*);
  };

  detail::DynamicLibrary library;
  Function<int, const char*, size_t, uint8_t, char***, int*> glob{library, "libewf_glob"};
  Function<int, char**, int> freeNames{library, "libewf_glob_free"};
  Function<int, void**> initialize{library, "libewf_handle_initialize"};
  Function<int, void**> free{library, "libewf_handle_free"};
  Function<int, void*, char**, int, int> open{library, "libewf_handle_open"};
  Function<int, void*, uint64_t*> mediaSize{library, "libewf_handle_get_media_size"};
  Function<int, void*, uint32_t*> sectorSize{library, "libewf_handle_get_bytes_per_sector"};
  Function<int64_t, void*, int64_t, int> seek{library, "libewf_handle_seek_offset"};
  Function<ssize_t, void*, void*, size_t> read{library, "libewf_handle_read_buffer"};
  Function<int, void*> isCorrupted{library, "libewf_handle_segment_files_corrupted"};
  Function<int, void*, uint32_t*> acquiryErrors{library,
                                                "libewf_handle_get_number_of_acquiry_errors"};
  Function<int, void*, uint32_t*> checksumErrors{library,
                                                 "libewf_handle_get_number_of_checksum_errors"};
  Function<int, void*, uint32_t, uint64_t*, uint64_t*> checksumError{
      library, "libewf_handle_get_checksum_error"};
};

const Libewf& libewf() {
  static const Libewf* const kLoaded = [] {
    for (const char* soname : {"libewf.so.2", "libewf.so.3"}) {
      try {
        return new Libewf{{soname, "E01"}};
      } catch (const cv::Exception&) {
        continue;
      }
    }
    throw InputError("libewf is not installed; on Debian that is the package libewf2");
  }();
  return *kLoaded;
}

class Handle {
 public:
  explicit Handle(const std::string& path) {
    constexpr uint8_t kAnyFormat = 0;
    constexpr int kReadOnly = 1;
    const Libewf& ewf = libewf();
    char** names = nullptr;
    const bool opens = ewf.initialize(&handle_) == 1 &&
                       ewf.glob(path.c_str(), path.size(), kAnyFormat, &names, &segments) == 1 &&
                       ewf.open(handle_, names, segments, kReadOnly) == 1 &&
                       ewf.mediaSize(handle_, &size) == 1 && ewf.sectorSize(handle_, &sector) == 1;
    if (names != nullptr) ewf.freeNames(names, segments);
    if (opens) return;
    ewf.free(&handle_);
    throw InputError("libewf cannot open it; its segments must be named .E01, .E02 and so on");
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { free_(&handle_); }

  void* get() const { return handle_; }

  ReadResult read(uint64_t offset, char* data, size_t bytes) const {
    // A read that fails gives nothing, so each takes no more than a usual chunk.
    constexpr size_t kChunk = 1 << 15;
    ReadResult result;
    while (result.bytes < bytes) {
      const uint64_t at = offset + result.bytes;
      const size_t wanted = std::min(bytes - result.bytes, kChunk - at % kChunk);
      if (libewf().seek(handle_, static_cast<int64_t>(at), SEEK_SET) < 0 ||
          libewf().read(handle_, data + result.bytes, wanted) != static_cast<ssize_t>(wanted))
        return {result.bytes, "the image lacks this part"};
      if (isDamaged(at, wanted)) return {result.bytes, "the image is damaged or cut short here"};
      result.bytes += wanted;
    }
    return result;
  }

  int segments = 0;
  uint64_t size = 0;
  uint32_t sector = 0;

 private:
  // libewf gives zeros for a chunk that fails its checksum, and lists it. The list is sorted.
  bool isDamaged(uint64_t offset, size_t bytes) const {
    uint32_t end = 0;
    libewf().checksumErrors(handle_, &end);
    for (uint32_t low = 0; low < end;) {
      const uint32_t middle = (low + end) / 2;
      uint64_t first = 0;
      uint64_t count = 0;
      libewf().checksumError(handle_, middle, &first, &count);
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

  Libewf::Function<int, void**> free_ = libewf().free;
  void* handle_ = nullptr;
};

// A handle is for one thread, and unpacking is the slow part, so each reader has its own.
class EwfDisk final : public Disk {
 public:
  explicit EwfDisk(const std::string& path)
      : handles_(SIZE_MAX, [path] { return std::make_unique<Handle>(path); }) {
    const detail::Pool<Handle>::Loan first = handles_.borrow();
    size_ = first->size;
    // Each handle keeps every segment open, because libewf misreads when it is told to close some.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    handles_.lowerLimit(files.rlim_cur / 2 / first->segments);
    if (libewf().isCorrupted(first->get()) != 0)
      missing = "a segment of this E01 image is missing or damaged";
    uint32_t ranges = 0;
    libewf().acquiryErrors(first->get(), &ranges);
    if (ranges > 0)
      notes.push_back(std::to_string(ranges) +
                      " ranges of sectors could not be read when the image was made");
  }

  uint64_t size() const override { return size_; }

  ReadResult read(uint64_t offset, char* data, size_t size) override {
    return handles_.borrow()->read(offset, data, size);
  }

 private:
  detail::Pool<Handle> handles_;
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<Disk> openEwf(const std::string& path) { return std::make_unique<EwfDisk>(path); }

}  // namespace annex::search
