// Stores a large folder of headers once. Each of FlashAttention's 73 files includes 13 MB of
// CUTLASS, and their copies alone would fill a cache.
//
// In a source, the header included/N then stands for that folder, and holds its entry's key.
#pragma once

#include <map>
#include <string>

#include "extension/compile/environment.h"

namespace ds_jit::extension {

using JobsByKey = std::map<std::string, jit::Job>;

// Moves each large folder out of the source, into a job that runs no compiler.
JobsByKey take_large_folders(const Environment& environment, jit::Source& source);

// Undoes that, unless one of the folders is not among the jobs.
[[nodiscard]] bool restore_large_folders(jit::Source& source, const JobsByKey& jobs);

}  // namespace ds_jit::extension
