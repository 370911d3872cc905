// Wraps the small part of SQLite that the cache uses. Every failure throws FileError.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace ds_jit::cache {

// A cache file that is unreadable, damaged or not ours.
struct FileError : Error {
  using Error::Error;
};

class Statement {
 public:
  // Moves to the next row; false after the last.
  bool next();
  [[nodiscard]] std::string column(int index) const;

 private:
  friend class Connection;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

class Connection {
 public:
  // Takes no lock and creates no file, so it behaves alike on every file system.
  static Connection open_immutable(const std::filesystem::path& path);
  static Connection open_in_memory();

  void execute(const char* sql);

  // Binds each value as text, which may hold any bytes. The values must outlive the statement.
  [[nodiscard]] Statement query(const char* sql,
                                std::initializer_list<std::string_view> values = {}) const;

  // The bytes of this database as a file.
  [[nodiscard]] std::string serialize() const;

 private:
  Connection(const std::string& uri, int flags);

  struct Close {
    void operator()(sqlite3* connection) const;
  };
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace ds_jit::cache
