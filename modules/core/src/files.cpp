#include <annex/detail/files.hpp>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <set>
#include <system_error>

#include <annex/detail/error.hpp>

namespace annex::detail {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxStorageBytes = size_t{4} << 30;

std::string lastError() { return std::generic_category().message(errno); }

// A new temporary folder, removed with its content.
struct ScratchFolder {
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "annex-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) reject(name, ": ", lastError());
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

// OpenCV's parser crashes where XML ends inside a tag.
void requireWholeXml(std::string_view text, const fs::path& path) {
  const std::string_view closing = "</opencv_storage>";
  const size_t end = text.rfind(closing);
  require(end != std::string_view::npos && end + closing.size() > text.find_last_not_of(" \t\r\n"),
          path.string(), ": is cut short, as it does not end in ", closing);
}

// OpenCV wants the %YAML line first. Moving it above any comments keeps the later lines' numbers.
void raiseYamlHeader(std::string& text) {
  char* const end = text.data() + text.size();
  char* const first = end - withoutBom(text).size();
  const auto after = [&](char* line) { return std::find(line, end - 1, '\n') + 1; };
  char* line = first;
  while (line < end && (*line == '#' || *line == '\r' || *line == '\n')) line = after(line);
  if (text.compare(line - text.data(), 5, "%YAML") == 0) std::rotate(first, line, after(line));
}

// OpenCV's parser can loop forever on what follows a YAML document. One that starts with a key at
// the margin ends only at "...", so it is enough to look at what follows those.
void requirePlainDocuments(std::string_view text, const fs::path& path) {
  enum class Place { Before, Opened, Inside, After } place = Place::Before;
  for (size_t start = text.find('\n'), number = 2; start != std::string_view::npos;
       start = text.find('\n', start + 1), ++number) {
    std::string_view line = text.substr(start + 1);
    if (place == Place::Inside && line.substr(0, 3) != "...") continue;
    line = line.substr(0, line.find_first_of("#\r\n"));
    line = line.substr(0, line.find_last_not_of(' ') + 1);
    if (line.empty() || (line[0] == '%' && place != Place::Opened)) continue;
    if (line == "---" && place != Place::Opened) {
      place = Place::Opened;
    } else if (line == "..." && place != Place::After) {
      place = Place::After;
    } else {
      require(place != Place::After && (std::isalpha(line[0] & 0xff) != 0 || line[0] == '_'),
              path.string(), ": line ", number,
              ": a YAML document must start with --- and then a key that is not indented");
      place = Place::Inside;
    }
  }
}

}  // namespace

std::string extensionOf(const fs::path& path) { return cv::toLowerCase(path.extension().string()); }

std::string readFile(const fs::path& path, size_t maxBytes) {
  const auto requireWithin = [&](uintmax_t bytes) {
    require(bytes <= maxBytes, path.string(), ": is larger than the limit of ", maxBytes, " bytes");
  };
  std::ifstream file(path, std::ios::binary);
  if (!file) reject(path.string(), ": ", lastError());
  std::string content;
  if (fs::is_regular_file(path)) {
    requireWithin(fs::file_size(path));
    content.reserve(fs::file_size(path));
  }
  std::string part(1 << 16, 0);
  while (file) {
    if (file.read(part.data(), static_cast<std::streamsize>(part.size())).bad())
      reject(path.string(), ": ", lastError());
    requireWithin(content.append(part, 0, file.gcount()).size());
  }
  return content;
}

std::string_view withoutBom(std::string_view text) {
  return text.substr(text.substr(0, 3) == "\xef\xbb\xbf" ? 3 : 0);
}

cv::FileStorage readStorage(const fs::path& path) {
  // From memory, because cv::FileStorage takes what follows a ? in a name as options.
  std::string content = readFile(path, kMaxStorageBytes);
  require(!content.empty(), path.string(), ": is empty");
  raiseYamlHeader(content);
  const std::string_view text = content.c_str();
  if (text.substr(0, 8).find("<?xml") != std::string_view::npos) requireWholeXml(text, path);
  if (text.substr(0, 8).find("%YAML") != std::string_view::npos) requirePlainDocuments(text, path);
  try {
    return {content, cv::FileStorage::READ | cv::FileStorage::MEMORY};
  } catch (const cv::Exception& error) {
    require(text.substr(0, 4).find_first_of("%<{") != std::string_view::npos, path.string(),
            ": does not start with %YAML, <?xml or {, as a saved file does");
    // OpenCV's parsers put the line and the cause where the function's name belongs.
    reject(path.string(), ": is damaged, or not YAML, XML or JSON: ",
           error.code == cv::Error::StsParseError ? error.func + " " + error.err : error.err);
  } catch (const std::logic_error&) {
    reject(path.string(), ": is damaged");
  }
}

bool hasStorageName(const fs::path& path) {
  return std::set<std::string>{".yml", ".yaml", ".xml", ".json"}.count(extensionOf(path)) > 0;
}

void requireStorageName(const fs::path& path) {
  require(hasStorageName(path), path.string(), ": the name must end in .yml, .yaml, .xml or .json");
}

void writeStorage(const fs::path& path, const std::function<void(cv::FileStorage&)>& fill) {
  requireStorageName(path);
  // In memory first, because cv::FileStorage does not report a full disk.
  cv::FileStorage storage(extensionOf(path), cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  fill(storage);
  writeFile(path, storage.releaseAndGetString());
}

void saveAlgorithm(const cv::Algorithm& algorithm, const fs::path& path) {
  requireStorageName(path);
  saveUnderAnyName(algorithm, algorithm.getDefaultName(), path);
}

void saveUnderAnyName(const cv::Algorithm& algorithm, const std::string& key,
                      const std::string& path) {
  const auto fill = [&](cv::FileStorage& storage) {
    storage << key << "{";
    algorithm.write(storage);
    storage << "}";
  };
  if (hasStorageName(path)) return writeStorage(path, fill);
  // OpenCV chooses the format by the name, takes options after a ?, and compresses only into a
  // file.
  const fs::path target = path.substr(0, path.rfind('?'));
  const ScratchFolder scratch;
  const fs::path copy = scratch.path / target.filename();
  cv::FileStorage storage(copy.string() + path.substr(target.string().size()),
                          cv::FileStorage::WRITE);
  require(storage.isOpened(), path, ": cannot be written");
  fill(storage);
  storage.release();
  writeFile(target, readFile(copy, kMaxStorageBytes));
}

void loadAlgorithm(cv::Algorithm& algorithm, const fs::path& path) {
  const cv::FileStorage storage = readStorage(path);
  const cv::FileNode root = storage.root();
  const cv::FileNode saved = root.isMap() ? root[algorithm.getDefaultName()] : cv::FileNode();
  require(saved.isMap(), path.string(), ": has no entry ", algorithm.getDefaultName());
  try {
    algorithm.read(saved);
  } catch (const cv::Exception& error) {
    reject(path.string(), ": ", error.err);
  }
}

}  // namespace annex::detail
