// A connection to SQLite whose failures are exceptions that name the file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sqlite3.h>

#include <annex/export.hpp>

namespace annex::detail {

// Bound as it is, so it must outlive the statement's run. Without bytes it is NULL.
struct Blob {
  const void* data = nullptr;
  size_t bytes = 0;
};

template <typename List>
Blob blobOf(const List& list) {
  return {list.data(), list.size() * sizeof list[0]};
}

// The current row of a query.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int integer(int column) const { return sqlite3_column_int(statement_, column); }
  int64_t wideInteger(int column) const { return sqlite3_column_int64(statement_, column); }
  double real(int column) const { return sqlite3_column_double(statement_, column); }
  // Of a text or a blob, until the next row.
  std::string_view bytes(int column) const {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

// For one thread at a time.
class ANNEX_API Connection {
 public:
  enum class Access { Read, Write };

  // Throws if anything in this process has the file open. To write, it creates the file if need be,
  // and throws if another process's Connection writes to it.
  Connection(std::string path, Access access);

  const std::string& path() const { return path_; }

  bool hasTable(const std::string& name) {
    return number("SELECT 1 FROM sqlite_master WHERE name = ?", name) != 0;
  }
  bool hasColumn(const std::string& table, const std::string& name) {
    return number("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", table, name) != 0;
  }
  bool hasRows(const std::string& table) {
    return hasTable(table) && number(("SELECT 1 FROM " + table + " LIMIT 1").c_str()) != 0;
  }

  // Several statements, without parameters.
  void runScript(const char* sql);

  // Binds `values` in order, and calls visit(const Row&) with each row.
  template <typename Visit, typename... Values>
  void query(const char* sql, Visit visit, const Values&... values) {
    const Running statement(prepared(sql), sqlite3_reset);
    [[maybe_unused]] int index = 0;
    (check(bind(statement.get(), ++index, values)), ...);
    while (check(sqlite3_step(statement.get())) == SQLITE_ROW) visit(Row(statement.get()));
  }

  template <typename... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, [](const Row& /*row*/) {}, values...);
  }

  // The first column of the last row, or 0 without rows.
  template <typename... Values>
  int64_t number(const char* sql, const Values&... values) {
    int64_t result = 0;
    query(sql, [&](const Row& row) { result = row.wideInteger(0); }, values...);
    return result;
  }

  // All of what `body` writes is stored, or none.
  template <typename Body>
  void transaction(Body body) {
    run("BEGIN IMMEDIATE");
    try {
      body();
      run("COMMIT");
    } catch (...) {
      // This fails if SQLite has rolled back by itself, as it may on a full disk.
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  using Running = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  class FileLock {
   public:
    explicit FileLock(const std::string& path);
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;
    ~FileLock();

   private:
    int descriptor_;
  };

  static int bind(sqlite3_stmt* statement, int index, int64_t value);
  static int bind(sqlite3_stmt* statement, int index, int value) {
    return bind(statement, index, int64_t{value});
  }
  static int bind(sqlite3_stmt* statement, int index, double value) {
    return sqlite3_bind_double(statement, index, value);
  }
  static int bind(sqlite3_stmt* statement, int index, const std::string& text);
  static int bind(sqlite3_stmt* statement, int index, const Blob& blob);
  sqlite3_stmt* prepared(const char* sql);
  int check(int status) const;

  std::string path_;
  // It outlives the connection, since closing a file drops SQLite's locks on it.
  std::optional<FileLock> lock_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::map<std::string, Running, std::less<>> statements_;
};

}  // namespace annex::detail
