#include "cache/database.h"

#include <array>
#include <fstream>

#include "base/format.h"
#include "base/text.h"
#include "platform/files.h"

namespace ds_jit::cache {
namespace {

constexpr int kApplicationId = 0x44534A54;  // "DSJT"
constexpr int kFormatVersion = 1;

constexpr const char* kSchema = R"(
  CREATE TABLE entries (
    request TEXT NOT NULL, target TEXT NOT NULL, compiler TEXT NOT NULL, label TEXT NOT NULL,
    symbol TEXT NOT NULL, signature TEXT NOT NULL, checksum TEXT NOT NULL, binary BLOB NOT NULL,
    PRIMARY KEY (request, target, compiler));
  CREATE TABLE fields (
    request TEXT NOT NULL, position INTEGER NOT NULL, tag TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (request, position));
)";

// Opening a named pipe would block for ever.
std::filesystem::path regular_file(const std::filesystem::path& path) {
  const auto info = platform::file_info(path);
  if (!info || !info->is_file) throw FileError("it is not a readable file");
  return path;
}

int header_number(const Connection& connection, const char* pragma) {
  Statement row = connection.query(pragma);
  return row.next() ? parse_number<int>(row.column(0)).value_or(0) : 0;
}

std::vector<Artifact> read_artifacts(Statement rows) {
  std::vector<Artifact> artifacts;
  while (rows.next()) artifacts.push_back({rows.column(0), rows.column(1), rows.column(2)});
  return artifacts;
}

}  // namespace

std::string make_database(std::span<const Record> records) {
  Connection connection = Connection::open_in_memory();
  connection.execute(format_text("PRAGMA page_size = 4096; PRAGMA application_id = {};"
                                 "PRAGMA user_version = {}; BEGIN; {}",
                                 kApplicationId, kFormatVersion, kSchema)
                         .c_str());
  for (const auto& [request, entry] : records) {
    const auto& [key, target, compiler] = entry.artifact;
    connection
        .query("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, CAST(? AS BLOB))",
               {key, target, compiler, entry.label, entry.symbol, entry.signature, entry.checksum(),
                entry.binary})
        .next();
    for (int position = 0; const auto& [tag, value] : request) {
      connection
          .query("INSERT OR IGNORE INTO fields VALUES (?, ?, ?, ?)",
                 {key, std::to_string(position++), tag, value})
          .next();
    }
  }
  connection.execute("COMMIT");
  return connection.serialize();
}

// Without SQLite, which will not read the header of a truncated file.
bool has_our_mark(const std::filesystem::path& path) {
  constexpr size_t kApplicationIdOffset = 68;
  std::array<char, kApplicationIdOffset + 4> header{};
  if (!platform::file_info(path).value_or(platform::FileInfo{}).is_file) return false;
  std::ifstream(platform::reachable(path), std::ios::binary).read(header.data(), header.size());
  const std::string_view text(header.data(), header.size());
  return text.starts_with("SQLite format 3") && text.ends_with("DSJT");
}

Database::Database(const std::filesystem::path& path)
    : connection_(Connection::open_immutable(regular_file(path))) {
  if (header_number(connection_, "PRAGMA application_id") != kApplicationId) {
    throw ForeignFileError("it is not a ds_jit cache file");
  }
  if (const int version = header_number(connection_, "PRAGMA user_version");
      version != kFormatVersion) {
    fail<ForeignFileError>("its format {} needs a newer ds_jit", version);
  }
}

std::vector<Artifact> Database::artifacts(std::int64_t limit) const {
  return read_artifacts(connection_.query("SELECT request, target, compiler FROM entries LIMIT ?",
                                          {std::to_string(limit)}));
}

std::vector<Artifact> Database::artifacts_of(const std::string& request_key) const {
  std::vector<Artifact> artifacts = read_artifacts(connection_.query(
      "SELECT request, target, compiler FROM entries WHERE request = ?", {request_key}));
  for (Artifact& artifact : artifacts) artifact.request_key = request_key;  // Trust no index.
  return artifacts;
}

Entry Database::entry(const Artifact& artifact) const {
  Statement row = connection_.query(
      "SELECT label, symbol, signature, binary, checksum FROM entries"
      " WHERE request = ? AND target = ? AND compiler = ?",
      {artifact.request_key, artifact.target, artifact.compiler});
  if (!row.next()) throw FileError("an entry is missing from it");
  // Summed over the artifact that was asked for, so another key's intact row fails too.
  Entry entry{artifact, row.column(0), row.column(1), row.column(2), row.column(3)};
  if (entry.checksum() != row.column(4)) throw FileError("an entry fails its checksum");
  return entry;
}

Request Database::request(const std::string& request_key) const {
  Statement rows = connection_.query(
      "SELECT tag, value FROM fields WHERE request = ? ORDER BY position", {request_key});
  Request request;
  while (rows.next()) request.push_back({rows.column(0), rows.column(1)});
  if (key_of(request) != request_key) throw FileError("an entry's stored source is damaged");
  return request;
}

void Database::check_structure() const {
  Statement row = connection_.query("PRAGMA integrity_check(1)");
  if (!row.next() || row.column(0) != "ok") throw FileError("its index is damaged");
}

}  // namespace ds_jit::cache
