// A folder that we share with the user. A list in it says which files are ours, and new files are
// made in a hidden folder and then moved into place together.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace annex::sfm {

// Names are relative to the folder.
class OutputFolder {
 public:
  // Makes it, and throws if another process is writing to it.
  explicit OutputFolder(const std::filesystem::path& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  // Whether there is a file of this name that is as we wrote it.
  bool isOurs(const std::string& name) const;
  // The name of a file in this subfolder that we did not write, or nothing. Hidden ones do not
  // count.
  std::string firstOtherFile(const std::string& subfolder) const;
  // Throws if there is a file of this name that is not as we wrote it.
  void requireFree(const std::string& name) const;
  // For a file that is changed in place, and so is ours whatever it holds.
  std::filesystem::path claim(const std::string& name);
  // Where to write the file or folder that commit() will give this name.
  std::filesystem::path stage(const std::string& name) const;

  // Moves the staged files into place, and removes our earlier ones for which `isReplaced` holds.
  // The files in `indexes` make a result look whole, so the old ones go first and the new ones come
  // last.
  void commit(const std::function<bool(const std::string&)>& isReplaced,
              const std::vector<std::string>& indexes = {});

 private:
  // While files are being replaced, a name has two fingerprints.
  using Files = std::multimap<std::string, uint64_t>;

  void remove(const std::string& name) const;
  void saveList() const;

  std::filesystem::path path_;
  std::filesystem::path staging_;
  bool isNew_;
  int lock_ = -1;
  Files files_;
};

}  // namespace annex::sfm
