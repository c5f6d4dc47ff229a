#include "database/sqlite.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include <annex/detail/error.hpp>

namespace annex::collection {

// SQLite locks a file only during a transaction, and uses bytes far from the first for that. So
// this keeps out a second run, while other programs can still read.
Connection::FileLock::FileLock(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) detail::reject(path, ": ", std::generic_category().message(errno));
  struct flock firstByte{};
  firstByte.l_type = F_WRLCK;
  firstByte.l_len = 1;
  if (fcntl(descriptor_, F_OFD_SETLK, &firstByte) != 0 && (errno == EAGAIN || errno == EACCES)) {
    close(descriptor_);
    detail::reject(path, ": another run is writing to it");
  }
}

Connection::FileLock::~FileLock() { close(descriptor_); }

Connection::Connection(std::string path) : path_(std::move(path)), lock_(path_) {
  constexpr int kPatience = 60000;  // milliseconds to wait for another program's transaction
  sqlite3* opened = nullptr;
  // An absolute path cannot be taken for a URI or for ":memory:".
  const int status = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &opened,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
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
  detail::reject(path_, ": ", cause);
}

}  // namespace annex::collection
