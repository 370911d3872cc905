// Lists and verifies everything in a cache directory or pack. Commands and explanations of misses
// use this; ordinary lookups do not.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cache/entry.h"
#include "platform/files.h"

namespace ds_jit::cache {

struct File {
  std::filesystem::path path;
  platform::FileInfo info;
  std::optional<Artifact> single;  // The artifact that the file's name states; nullopt for a pack.
};

struct Contents {
  std::vector<Record> records;  // The intact ones.
  std::string problem;          // Empty if the whole file is sound.
  bool foreign = false;         // The problem is that this release does not read such files.
};

// Throws ValueError unless the path is a pack, a cache directory or an empty directory.
void require_cache(const std::filesystem::path& path);

// Throws ValueError unless it is a pack that this release reads, or any directory, since one may be
// filled later.
void require_usable_layer(const std::filesystem::path& path);

// Lists a directory's packs and then its singles. For a pack, returns just that file.
std::vector<File> files_of(const std::filesystem::path& layer);

// Checks every byte that a lookup or a recompile would use. A file that has gone is just empty.
Contents contents_of(const File& file);

}  // namespace ds_jit::cache
