// Remembers the writes that failed with nobody waiting for them, so that they cannot pass for done.
#pragma once

#include <string_view>

#include "runtime/ops/storage/open_transfer.h"

namespace ds_jit::runtime::storage {

// For a transfer that failed after its handle was dropped, or as the process ends.
void report_unawaited_failure(const Transfer& transfer, std::string_view error);

// Throws Error if a write to this file was lost. The loss then counts as known to the program.
void throw_if_a_write_was_lost(const std::filesystem::path& real_path);

// Whether there is a loss that the program does not know of.
bool has_lost_writes();

}  // namespace ds_jit::runtime::storage
