#include "cache/pack.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "cache/database.h"
#include "cache/inventory.h"

namespace ds_jit::cache {
namespace {

namespace fs = std::filesystem;

const Artifact& artifact_of(const Record& record) { return record.entry.artifact; }

// So that the same entries always give the same bytes. The first of two equal ones stays.
void sort_and_deduplicate(std::vector<Record>& records) {
  std::ranges::stable_sort(records, {}, artifact_of);
  const auto duplicates = std::ranges::unique(records, {}, artifact_of);
  records.erase(duplicates.begin(), duplicates.end());
}

// Named after its contents, so that commands which run at once never undo each other's work.
std::string name_for(const std::vector<Record>& records) {
  std::vector<std::string_view> texts;
  for (const Record& record : records) {
    const auto& [key, target, compiler] = artifact_of(record);
    texts.insert(texts.end(), {key, target, compiler});
  }
  return "pack-" + digest(texts).substr(0, 16) + ".db";
}

bool holds(const fs::path& path, const std::string& bytes) {
  std::ifstream file(path, std::ios::binary);
  return std::ranges::equal(std::istreambuf_iterator(file), std::default_sentinel, bytes.begin(),
                            bytes.end());
}

void remove_singles(const Directory& directory, const std::vector<Record>& records) {
  for (const Record& record : records) {
    for (const auto& [path, artifact] : directory.singles_of(artifact_of(record).request_key)) {
      std::error_code ignored;
      if (artifact == artifact_of(record)) fs::remove(path, ignored);
    }
  }
}

}  // namespace

PackWriter::PackWriter(const fs::path& file) : file_(platform::reachable(file)) {
  const auto info = platform::file_info(file_);
  if (!info || (info->is_file && info->size == 0)) return;
  if (!has_our_mark(file_)) {
    fail<ValueError>("{} exists and is not a ds_jit pack; name a new file, such as kernels.db",
                     to_utf8(file_));
  }
  try {
    const Database existing(file_);
  } catch (const ForeignFileError& error) {
    fail<ValueError>("cannot add to {}: {}; name a new file", to_utf8(file_), error.what());
  } catch (const FileError&) {
    return;  // Writing repairs a damaged pack.
  }
}

PackWriter::Written PackWriter::write(std::vector<Record> records) const {
  if (!directory_) std::ranges::move(contents_of({file_}).records, std::back_inserter(records));
  sort_and_deduplicate(records);
  const fs::path path = directory_ ? directory_->root() / name_for(records) : file_;
  const std::string bytes = make_database(records);
  if (!holds(path, bytes)) publish(path, bytes);
  if (directory_) remove_singles(*directory_, records);
  return {.path = path, .entries = records.size(), .bytes = bytes.size()};
}

void PackWriter::publish(const fs::path& path, std::string_view bytes) const {
  try {
    if (directory_) {
      directory_->publish_pack(path, bytes);
    } else {
      fs::create_directories(path.parent_path());
      publish_file(path, bytes, std::nullopt, platform::Durability::kSynced);
    }
  } catch (const std::system_error& error) {
    fail<Error>("cannot write {}: {}; give --output a file that can be written", to_utf8(path),
                error.code().message());
  }
}

}  // namespace ds_jit::cache
