// Evidence that can be read at any offset: a file, a device, the parts of a split image, or an E01
// image.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace annex::search {

// One input cannot be read, which need not end the search of the others.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Descriptor {
 public:
  // "-" is the standard input. Throws if it cannot be opened. It does not wait for a pipe's writer.
  explicit Descriptor(const std::string& path);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  // Whether a read would return at once, after waiting up to that long for it.
  bool isReadable(int milliseconds) const;
  // The first bytes of a regular file or a block device, which tell its format. Of any other, none.
  std::string magic() const;

 private:
  int number_;
};

// What a read gave. It stops short only at a fault.
struct ReadResult {
  size_t bytes = 0;
  std::string fault;
};

class Disk {
 public:
  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  virtual uint64_t size() const = 0;
  // For several threads at once.
  virtual ReadResult read(uint64_t offset, char* data, size_t size) = 0;

  // What the user should know, a sentence each.
  std::vector<std::string> notes;
  std::string missing;  // says which evidence is known to be missing; empty if none is
};

// The files, one after another.
std::unique_ptr<Disk> openRaw(const std::vector<std::string>& parts);

// ewf.cpp. `path` is the first segment. Throws if libewf cannot open it, or is not installed.
std::unique_ptr<Disk> openEwf(const std::string& path);

}  // namespace annex::search
