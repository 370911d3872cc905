// Looks up which artifacts a pack holds, and remembers the answer for small packs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cache/entry.h"

namespace ds_jit::cache {

// Returns what a pack holds for a request. A small pack's list is remembered until its file
// changes, so that a lookup does not have to open every pack. No connection stays open, because a
// forked child would inherit it and it would keep the file in use. Throws FileError.
std::vector<Artifact> artifacts_in_pack(const std::filesystem::path& pack,
                                        const std::string& request_key);

}  // namespace ds_jit::cache
