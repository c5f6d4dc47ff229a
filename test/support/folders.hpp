// Where the tests find their files.
#pragma once

#include <filesystem>

namespace annex::test {

std::filesystem::path projectFolder();

// The parent of all public data sets.
std::filesystem::path dataFolder();

// A new folder that is removed with all in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string contentOf(const std::filesystem::path& file);
void putContent(const std::filesystem::path& file, const std::string& content);

}  // namespace annex::test
