#include "support/folders.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include <opencv2/core.hpp>

namespace annex::test {

namespace fs = std::filesystem;

fs::path projectFolder() { return ANNEX_SOURCE_DIR; }

fs::path dataFolder() {
  const char* data = std::getenv("ANNEX_TEST_DATA");
  return data != nullptr ? data : projectFolder() / "../shared/data";
}

TemporaryFolder::TemporaryFolder() : path_(cv::tempfile()) { fs::create_directory(path_); }

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string contentOf(const fs::path& file) {
  std::ostringstream content;
  content << std::ifstream(file, std::ios::binary).rdbuf();
  return content.str();
}

void putContent(const fs::path& file, const std::string& content) {
  std::ofstream(file, std::ios::binary) << content;
}

}  // namespace annex::test
