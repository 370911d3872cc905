#include "cache/sqlite.h"

#include <sqlite3.h>

#include "base/format.h"
#include "platform/files.h"

namespace ds_jit::cache {
namespace {

void check(sqlite3* connection, int status) {
  if (status != SQLITE_OK) throw FileError(sqlite3_errmsg(connection));
}

std::string file_uri(const std::filesystem::path& path) {
  const std::u8string text = platform::reachable(path).u8string();
  std::string uri = text.starts_with(u8'/') ? "file://" : "file:";
  for (const char8_t letter : text) {
    if (letter == u8'%' || letter == u8'?' || letter == u8'#') {
      uri += format_text("%{:02x}", static_cast<int>(letter));
    } else {
      uri += static_cast<char>(letter);
    }
  }
  return uri;
}

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

bool Statement::next() {
  const int status = sqlite3_step(statement_.get());
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) check(sqlite3_db_handle(statement_.get()), status);
  return false;
}

std::string Statement::column(int index) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), index));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), index))};
}

void Connection::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Connection::Connection(const std::string& uri, int flags) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(uri.c_str(), &connection,
                                     flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(connection, status);
}

Connection Connection::open_immutable(const std::filesystem::path& path) {
  return {file_uri(path) + "?mode=ro&immutable=1", SQLITE_OPEN_READONLY};
}

Connection Connection::open_in_memory() { return {":memory:", SQLITE_OPEN_READWRITE}; }

void Connection::execute(const char* sql) {
  check(connection_.get(), sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

Statement Connection::query(const char* sql, std::initializer_list<std::string_view> values) const {
  sqlite3_stmt* prepared = nullptr;
  check(connection_.get(), sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
  Statement statement;
  statement.statement_.reset(prepared);
  for (int index = 1; const std::string_view value : values) {
    const char* bytes = value.empty() ? "" : std::to_address(value.begin());  // Null binds NULL.
    check(connection_.get(),
          sqlite3_bind_text64(prepared, index++, bytes, value.size(), SQLITE_STATIC, SQLITE_UTF8));
  }
  return statement;
}

std::string Connection::serialize() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw FileError("out of memory");
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<size_t>(size)};
}

}  // namespace ds_jit::cache
