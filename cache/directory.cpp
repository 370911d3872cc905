#include "cache/directory.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "base/format.h"
#include "base/text.h"
#include "cache/database.h"

namespace ds_jit::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSinglesFolder = "v1";
constexpr size_t kKeyDigits = 32;
constexpr std::string_view kTemporaryPrefix = "ds_jit+";
constexpr std::chrono::hours kAbandonedAfter{1};

constexpr auto kReadable = fs::perms{0644};  // Published files are never written again.
constexpr auto kLockable = fs::perms{0666};

fs::path temporary_beside(const fs::path& path) {
  return path.parent_path() / format_text("{}{}.tmp", kTemporaryPrefix, platform::unique_name());
}

std::string shard_digits(int shard) { return format_text("{:02x}", shard); }

bool starts_with_key(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kKeyDigits && name[kKeyDigits] == '+';
}

std::vector<Single> list_singles(const fs::path& shard, std::string_view prefix) {
  std::vector<Single> singles;
  for (const std::string& name : platform::list_directory(shard, prefix)) {
    if (!starts_with_key(name) || !name.ends_with(".db")) continue;
    const auto parts = split(std::string_view(name).substr(0, name.size() - 3), "+");
    if (parts.size() < 3) continue;
    singles.push_back({shard / path_from_utf8(name), {parts[0], parts[1], parts[2]}});
  }
  return singles;
}

// Renamed into place, so that no other user finds it before it has its permissions.
void make_directory(const fs::path& path, fs::perms permissions) {
  if (platform::file_info(path)) return;
  const fs::path temporary = temporary_beside(path);
  fs::create_directory(temporary);
  std::error_code
      ignored;  // A lost race is fine, and any other fault stops the write that follows.
  fs::permissions(temporary, permissions, ignored);
  platform::rename_if_absent(temporary, path);
  fs::remove(temporary, ignored);
}

void sweep_folder(const fs::path& folder) {
  for (const std::string& name : platform::list_directory(folder)) {
    const bool is_scratch = (name.starts_with(kTemporaryPrefix) && name.ends_with(".tmp")) ||
                            (starts_with_key(name) && name.ends_with(".lock"));
    if (!is_scratch) continue;
    const fs::path path = folder / path_from_utf8(name);
    const auto info = platform::file_info(path);
    std::error_code ignored;
    if (info && info->modified + kAbandonedAfter < platform::Clock::now()) {
      fs::remove(path, ignored);
    }
  }
}

}  // namespace

void publish_file(const fs::path& path, std::string_view bytes,
                  std::optional<fs::perms> permissions, platform::Durability durability) {
  const fs::path temporary = temporary_beside(path);
  try {
    platform::write_new_file(temporary, bytes, permissions, durability);
    platform::rename_replacing(temporary, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

std::vector<fs::path> Directory::packs() const {
  std::vector<fs::path> packs;
  for (const std::string& name : platform::list_directory(root_)) {
    if (name.ends_with(".db")) packs.push_back(root_ / path_from_utf8(name));
  }
  return packs;
}

std::vector<Single> Directory::singles_of(const std::string& request_key) const {
  return list_singles(shard_path(request_key), request_key);
}

std::vector<Single> Directory::singles_in_shard(int shard) const {
  return list_singles(shard_path(shard_digits(shard)), "");
}

bool Directory::looks_like_cache() const {
  const auto names = platform::list_directory(root_);
  const auto is_real = [](const std::string& name) { return name != "." && name != ".."; };
  return std::ranges::none_of(names, is_real) || std::ranges::count(names, kSinglesFolder) > 0 ||
         std::ranges::any_of(packs(), has_our_mark);
}

bool Directory::is_single(const fs::path& file) const {
  return file.parent_path() == shard_path(to_utf8(file.filename()));
}

std::uint64_t Directory::publish(const Record& record) const {
  const auto& [key, target, compiler] = record.entry.artifact;
  const fs::path shard = shard_path(key);
  const fs::perms permissions = make_shard(shard) & kReadable;
  const std::string bytes = make_database({&record, 1});
  const std::string stem = format_text("{}+{}+{}", key, target, compiler);
  // Not synced: the checksum rejects a file that a power cut has torn.
  const auto publish_as = [&](const std::string& name) {
    publish_file(shard / name, bytes, permissions, platform::Durability::kBuffered);
  };
  try {
    publish_as(stem + ".db");
  } catch (const fs::filesystem_error&) {
    // The rename failed: in a sticky directory, another user's file cannot be replaced, nor
    // on Windows one that is open.
    publish_as(format_text("{}+{}.db", stem, platform::unique_name()));
  }
  return bytes.size();
}

void Directory::publish_pack(const fs::path& path, std::string_view bytes) const {
  publish_file(path, bytes, make_root() & kReadable, platform::Durability::kSynced);
}

std::unique_ptr<platform::FileLock> Directory::lock_for(const Artifact& artifact) const {
  const fs::path shard = shard_path(artifact.request_key);
  const fs::perms permissions = make_shard(shard) & kLockable;
  return std::make_unique<platform::FileLock>(
      shard / format_text("{}+{}.lock", artifact.request_key, artifact.target), permissions);
}

void Directory::sweep(int shard) const { sweep_folder(shard_path(shard_digits(shard))); }

void Directory::sweep_root() const {
  sweep_folder(root_);
  sweep_folder(root_ / kSinglesFolder);
}

fs::path Directory::shard_path(std::string_view digits) const {
  return root_ / kSinglesFolder / digits.substr(0, 2);
}

fs::perms Directory::make_root() const {
  if (access_ == Access::kPrivate) {
    fs::create_directories(root_.parent_path());
    make_directory(root_, fs::perms::owner_all);
  } else {
    fs::create_directories(root_);
  }
  return fs::status(root_).permissions();
}

fs::perms Directory::make_shard(const fs::path& shard) const {
  const fs::perms permissions = make_root();
  make_directory(shard.parent_path(), permissions);
  make_directory(shard, permissions);
  return permissions;
}

}  // namespace ds_jit::cache
