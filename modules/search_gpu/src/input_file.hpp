// Reads a file, a device, a pipe or the disk in an image straight into a pipeline's buffers.
#pragma once

#include "evidence/disk.hpp"
#include "pipeline.hpp"

namespace annex::search {

// Its errors are InputErrors.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // The size when the file was opened, or 0 if that is unknown. Reading may give more or fewer
  // bytes.
  uint64_t size() const { return size_; }
  // Reads all of it, and finishes the pipeline.
  void pour(Pipeline& pipeline);

 private:
  ReadResult readAt(uint8_t* data, size_t size, uint64_t offset) const;
  ReadResult readPipe(const Pipeline::Room& room, Pipeline& pipeline) const;
  ReadResult read(const Pipeline::Room& room, uint64_t offset) const;

  std::string path_;
  Descriptor file_;
  std::unique_ptr<Disk> disk_;  // if the file starts an image
  int64_t origin_ = -1;         // -1 if it cannot seek
  uint64_t size_ = 0;
};

}  // namespace annex::search
