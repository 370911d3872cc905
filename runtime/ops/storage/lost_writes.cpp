#include "runtime/ops/storage/lost_writes.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "platform/log.h"
#include "runtime/ops/storage/per_process.h"

namespace ds_jit::runtime::storage {
namespace {

struct LostWrites {
  std::mutex mutex;
  std::map<std::filesystem::path, std::string> errors;
};

}  // namespace

void report_unawaited_failure(const Transfer& transfer, std::string_view error) {
  log::error(format_text("a transfer that was never waited for has failed: {}", error));
  if (!transfer.writes()) return;
  auto& lost = of_this_process<LostWrites>();
  const std::scoped_lock lock(lost.mutex);
  lost.errors.emplace(transfer.real_path, error);
}

void throw_if_a_write_was_lost(const std::filesystem::path& real_path) {
  auto& lost = of_this_process<LostWrites>();
  const std::scoped_lock lock(lost.mutex);
  if (const auto found = lost.errors.extract(real_path)) {
    fail<Error>("an earlier write to this file failed, and nobody waited for it: {}",
                found.mapped());
  }
}

bool has_lost_writes() {
  auto& lost = of_this_process<LostWrites>();
  const std::scoped_lock lock(lost.mutex);
  return !lost.errors.empty();
}

}  // namespace ds_jit::runtime::storage
