#include <annex/detail/sqlite.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include <annex/detail/error.hpp>

namespace annex::detail {

namespace {

// Another copy of SQLite in this process, such as pycolmap's, cannot see our locks, nor we its. On
// closing we would delete its log, and even to close the file drops its locks. So this must be
// asked before the file is opened.
void requireNotOpenInThisProcess(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::directory_iterator it("/proc/self/fd", error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    std::error_code absent;
    require(!fs::equivalent(it->path(), path, absent), path,
            ": is open elsewhere in this process, in another run or in a library such as "
            "pycolmap; close it there first");
  }
}

}  // namespace

// SQLite locks a file only during a transaction, so this keeps out a second run while other
// programs can still read. The byte is past the end of any database, because on SMB a lock also
// blocks reads.
Connection::FileLock::FileLock(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) reject(path, ": ", std::generic_category().message(errno));
  struct flock farByte{};
  farByte.l_type = F_WRLCK;
  farByte.l_start = off_t{1} << 48;
  farByte.l_len = 1;
  if (fcntl(descriptor_, F_OFD_SETLK, &farByte) != 0 && (errno == EAGAIN || errno == EACCES)) {
    close(descriptor_);
    reject(path, ": another run is writing to it");
  }
}

Connection::FileLock::~FileLock() { close(descriptor_); }

Connection::Connection(std::string path, Access access) : path_(std::move(path)) {
  if (std::error_code error; std::filesystem::is_directory(path_, error))
    reject(path_, ": is a folder, not a database");
  requireNotOpenInThisProcess(path_);
  const bool writes = access == Access::Write;
  if (writes) lock_.emplace(path_);
  constexpr int kPatience = 60000;  // milliseconds to wait for another program's transaction
  sqlite3* opened = nullptr;
  // An absolute path cannot be taken for a URI or for ":memory:".
  const int status = sqlite3_open_v2(
      std::filesystem::absolute(path_).c_str(), &opened,
      (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, kPatience);
}

void Connection::runScript(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

int Connection::bind(sqlite3_stmt* statement, int index, int64_t value) {
  return sqlite3_bind_int64(statement, index, value);
}

int Connection::bind(sqlite3_stmt* statement, int index, const std::string& text) {
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC,
                             SQLITE_UTF8);
}

int Connection::bind(sqlite3_stmt* statement, int index, const Blob& blob) {
  if (blob.bytes == 0) return sqlite3_bind_null(statement, index);
  return sqlite3_bind_blob64(statement, index, blob.data, blob.bytes, SQLITE_STATIC);
}

sqlite3_stmt* Connection::prepared(const char* sql) {
  if (const auto found = statements_.find(sql); found != statements_.end())
    return found->second.get();
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  statements_.emplace(sql, Running(statement, sqlite3_finalize));
  return statement;
}

int Connection::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  std::string cause = sqlite3_errmsg(connection_.get());
  // SQLite does not note the system's error for every failed write.
  if (const int code = sqlite3_system_errno(connection_.get()); status == SQLITE_IOERR)
    cause += code != 0 ? " (" + std::generic_category().message(code) + ")"
                       : " (is the disk or a quota full?)";
  if (status == SQLITE_FULL || status == SQLITE_IOERR)
    cause += ". What was stored is kept, and another run goes on from there";
  reject(path_, ": ", cause);
}

}  // namespace annex::detail
