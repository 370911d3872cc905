#include "cache/inventory.h"

#include <utility>

#include "base/text.h"
#include "cache/database.h"
#include "cache/directory.h"

namespace ds_jit::cache {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kRemedy = "give a cache directory, or a pack from `ds-jit prewarm`";

}  // namespace

void require_cache(const fs::path& path) {
  const auto info = platform::file_info(path);
  if (!info) fail<ValueError>("{} does not exist; {}", to_utf8(path), kRemedy);
  if (!(info->is_directory ? Directory(path).looks_like_cache() : has_our_mark(path))) {
    fail<ValueError>("{} is not a ds_jit cache; {}", to_utf8(path), kRemedy);
  }
}

void require_usable_layer(const fs::path& path) {
  if (platform::file_info(path).value_or(platform::FileInfo{}).is_directory) return;
  try {
    const Database pack(path);
  } catch (const FileError& error) {
    fail<ValueError>("cannot add {}: {}; {}", to_utf8(path), error.what(), kRemedy);
  }
}

std::vector<File> files_of(const fs::path& layer) {
  std::vector<File> files;
  const auto add = [&](const fs::path& path, std::optional<Artifact> single) {
    const auto info = platform::file_info(path);
    if (info && !info->is_directory) files.push_back({path, *info, std::move(single)});
  };
  add(layer, std::nullopt);
  const Directory directory(layer);
  for (const fs::path& pack : directory.packs()) add(pack, std::nullopt);
  for (int shard = 0; shard < Directory::kShards; ++shard) {
    for (const auto& [path, artifact] : directory.singles_in_shard(shard)) add(path, artifact);
  }
  return files;
}

Contents contents_of(const File& file) {
  Contents contents;
  const auto before = platform::file_info(file.path);
  try {
    const Database database(file.path);
    for (const Artifact& artifact :
         file.single ? std::vector{*file.single} : database.artifacts()) {
      try {
        contents.records.push_back(
            {.request = database.request(artifact.request_key), .entry = database.entry(artifact)});
      } catch (const FileError& error) {
        contents.problem = error.what();
      }
    }
    if (!file.single && contents.problem.empty()) database.check_structure();
  } catch (const ForeignFileError& error) {
    contents = {.problem = error.what(), .foreign = true};
  } catch (const FileError& error) {
    if (platform::file_info(file.path)) contents.problem = error.what();
  }
  // Being inspected is not being used, and eviction goes by use.
  if (file.single && before) platform::set_last_read(file.path, before->last_used);
  return contents;
}

}  // namespace ds_jit::cache
