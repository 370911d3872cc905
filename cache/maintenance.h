// Implements `ds-jit cache prune`, `clear` and `pack`, all of which are safe while other processes
// read and write. Singles are recognised by their names and packs by their headers, and other
// programs' files are never removed.
#pragma once

#include <filesystem>
#include <optional>

#include "cache/directory.h"
#include "cache/eviction.h"
#include "cache/pack.h"

namespace ds_jit::cache {

// The symbol of an entry that only serves another compile. It is large, and so is never packed.
inline constexpr const char* kIntermediate = "(intermediate)";

// Trims to the limits, and removes damaged singles and abandoned scratch files.
Removed prune(const Directory& directory, const Limits& limits);

Removed clear(const Directory& directory, bool keep_packs);

// Gathers the singles into a pack in the same directory, or copies the whole cache into `output`.
// Throws ValueError if they exceed a pack's size limit. If there are no entries, it writes nothing.
PackWriter::Written pack(const Directory& directory,
                         const std::optional<std::filesystem::path>& output);

}  // namespace ds_jit::cache
