#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cache/entry.h"

namespace ds_jit::cache {

// What a pack holds for a request. A small pack's contents are remembered until its file changes,
// so that ten packs do not cost ten opens per lookup; no connection stays open, to cross a fork or
// pin the file. Throws FileError.
std::vector<Artifact> artifacts_in_pack(const std::filesystem::path& pack,
                                        const std::string& request_key);

}  // namespace ds_jit::cache
