// Writes a whole file so that neither a crash nor Ctrl-C leaves half of it, or a stray one.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

namespace annex::detail {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // less the umask

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(checked(number)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  operator int() const { return number_; }

 private:
  int number_;
};

void writeAll(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written >= 0 || errno != EINTR) content.remove_prefix(checked(written));
  }
}

// The descriptor for which a name such as /dev/stdout or /dev/fd/3 stands, if it is such a name.
std::optional<int> descriptorNamedBy(fs::path path) {
  constexpr int kMostLinks = 40;  // as in the kernel
  std::error_code error;
  for (int link = 0; link < kMostLinks && fs::is_symlink(path, error); ++link) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", error))
      return std::stoi(path.filename());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return std::nullopt;
}

// The content goes into a file that has no name until it is complete and on the disk, so the system
// removes it if the process dies. File systems without such files, as NFS, get a named one.
void replaceFile(const fs::path& target, std::string_view content) {
  const fs::path folder = target.parent_path();
  const fs::path temporary = folder / concat(".annex-", getpid(), "-", syscall(SYS_gettid), ".tmp");
  const int unnamed = fs::exists("/proc/self/fd")
                          ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode)
                          : -1;
  unlink(temporary.c_str());
  const Descriptor file(unnamed >= 0 ? unnamed
                                     : open(temporary.c_str(),
                                            O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
  try {
    if (struct stat earlier{}; stat(target.c_str(), &earlier) == 0 && S_ISREG(earlier.st_mode))
      fchmod(file, (earlier.st_mode & ACCESSPERMS) | S_IWUSR);
    writeAll(file, content);
    checked(fsync(file));
    if (unnamed >= 0) {
      checked(linkat(AT_FDCWD, concat("/proc/self/fd/", unnamed).c_str(), AT_FDCWD,
                     temporary.c_str(), AT_SYMLINK_FOLLOW));
    }
    checked(std::rename(temporary.c_str(), target.c_str()));
  } catch (const std::system_error&) {
    unlink(temporary.c_str());
    throw;
  }
  // This makes the new name survive a power cut. A folder that may not be read cannot be synced.
  if (const int opened = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); opened >= 0)
    fsync(Descriptor(opened));
}

}  // namespace

void writeFile(const fs::path& path, std::string_view content) {
  try {
    std::error_code missing;
    if (const std::optional<int> descriptor = descriptorNamedBy(fs::absolute(path))) {
      // Opening the name again would start at the beginning of a redirected file.
      if (*descriptor == STDOUT_FILENO) std::fflush(stdout);
      writeAll(*descriptor, content);
    } else if (fs::is_other(path, missing)) {
      // A pipe or a device cannot be replaced.
      writeAll(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)), content);
    } else {
      replaceFile(fs::weakly_canonical(fs::absolute(path)), content);
    }
  } catch (const std::system_error& error) {
    reject(path.string(), ": cannot be written: ", error.code().message());
  }
}

}  // namespace annex::detail
