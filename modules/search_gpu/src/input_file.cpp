#include "input_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <system_error>

#include <sys/stat.h>

#include "evidence/images.hpp"

namespace annex::search {

InputFile::InputFile(const std::string& path) : path_(path), file_(path) {
  struct stat facts{};
  if (fstat(file_.number(), &facts) != 0 || !(S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode)))
    return;
  origin_ = lseek(file_.number(), 0, SEEK_CUR);
  size_ = origin_ < 0 ? 0 : std::max<int64_t>(lseek(file_.number(), 0, SEEK_END) - origin_, 0);
  const std::string start = file_.magic();
  if (path == "-" || !mayStartImage(path, start)) return;
  Images images([](const std::string& message, bool isFailure) {
    if (isFailure) throw InputError(message);
  });
  disk_ = images.open(path, start).disk;
  if (disk_ && !disk_->missing.empty()) throw InputError(path + ": " + disk_->missing);
  if (disk_) size_ = disk_->size();
}

// Stops short only at the end or at a fault.
ReadResult InputFile::readAt(uint8_t* data, size_t size, uint64_t offset) const {
  if (disk_)
    return offset < size_ ? disk_->read(offset, reinterpret_cast<char*>(data), size) : ReadResult{};
  size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(file_.number(), data + done, size - done,
                              origin_ + static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return {done, got < 0 ? std::generic_category().message(errno) : ""};
    done += got;
  }
  return {done, {}};
}

// Gives what has arrived, and no bytes only at the end. The caller can end the wait.
ReadResult InputFile::readPipe(const Pipeline::Room& room, Pipeline& pipeline) const {
  constexpr int kPatience = 100;  // milliseconds
  while (pipeline.reportIfDue()) {
    if (!file_.isReadable(kPatience)) continue;
    const ssize_t got = ::read(file_.number(), room.data, room.size);
    if (got >= 0) return {static_cast<size_t>(got), {}};
    if (errno != EINTR && errno != EAGAIN) return {0, std::generic_category().message(errno)};
  }
  return {};
}

// Reads in parallel where the size is known, since one thread reaches only a fraction of the speed
// of the page cache or an SSD.
ReadResult InputFile::read(const Pipeline::Room& room, uint64_t offset) const {
  if (offset >= size_) return readAt(room.data, room.size, offset);
  ReadResult first{std::min<size_t>(room.size, size_ - offset), {}};
  std::mutex mutex;
  forByteParts(first.bytes, [&](size_t start, size_t size) {
    const ReadResult part = readAt(room.data + start, size, offset + start);
    const std::scoped_lock lock(mutex);
    if (part.bytes < size && start + part.bytes < first.bytes)
      first = {start + part.bytes, part.fault};
  });
  return first;
}

void InputFile::pour(Pipeline& pipeline) {
  uint64_t offset = 0;
  ReadResult result;
  do {
    result = origin_ < 0 ? readPipe(pipeline.room(), pipeline) : read(pipeline.room(), offset);
    pipeline.commit(result.bytes);
    offset += result.bytes;
  } while (result.bytes > 0 && result.fault.empty() && !pipeline.ended());
  pipeline.finish();
  if (!result.fault.empty())
    throw InputError(path_ + ": cannot be read at offset " + std::to_string(offset) + ": " +
                     result.fault);
}

}  // namespace annex::search
