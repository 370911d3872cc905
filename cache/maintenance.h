#pragma once

#include <filesystem>
#include <optional>

#include "cache/directory.h"
#include "cache/eviction.h"
#include "cache/pack.h"

// What `ds-jit cache` does to a directory. Each is safe beside readers and writers. A single is
// known by its name and a pack by its header; no other file is removed.
namespace ds_jit::cache {

// Trims to the limits, and removes damaged singles and abandoned scratch files.
Removed prune(const Directory& directory, const Limits& limits);

Removed clear(const Directory& directory, bool keep_packs);

// Gathers the singles into a pack beside them, or the whole cache into `output`. Throws ValueError
// if that is too much. With nothing to gather, it writes nothing.
PackWriter::Written pack(const Directory& directory,
                         const std::optional<std::filesystem::path>& output);

}  // namespace ds_jit::cache
