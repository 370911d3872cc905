#include "cache/maintenance.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "cache/database.h"
#include "cache/inventory.h"

namespace ds_jit::cache {

Removed prune(const Directory& directory, const Limits& limits) {
  Removed removed = trim(directory, limits);
  for (const File& file : files_of(directory.root())) {
    if (!file.single) continue;
    const Contents contents = contents_of(file);
    if (!contents.problem.empty() && !contents.foreign) removed.remove(file.path, file.info.size);
  }
  directory.sweep_root();
  return removed;
}

Removed clear(const Directory& directory, bool keep_packs) {
  Removed removed;
  for (const File& file : files_of(directory.root())) {
    const bool goes = file.single || (!keep_packs && has_our_mark(file.path));
    if (goes) removed.remove(file.path, file.info.size);
  }
  directory.sweep_root();
  for (int shard = 0; shard < Directory::kShards; ++shard) directory.sweep(shard);
  return removed;
}

PackWriter::Written pack(const Directory& directory,
                         const std::optional<std::filesystem::path>& output) {
  const PackWriter writer = output ? PackWriter(*output) : PackWriter(directory);
  std::vector<File> files = files_of(directory.root());
  if (!output) std::erase_if(files, [](const File& file) { return !file.single; });

  std::uint64_t bytes = 0;
  for (const File& file : files) bytes += file.info.size;
  if (bytes > PackWriter::kMaxBytes) {
    fail<ValueError>("{} holds more than a pack's limit of {} MiB; run `ds-jit cache prune` first",
                     to_utf8(directory.root()), PackWriter::kMaxBytes >> 20);
  }
  std::vector<Record> records;
  for (const File& file : files) {
    std::ranges::move(contents_of(file).records, std::back_inserter(records));
  }
  std::erase_if(records, [](const Record& record) { return record.entry.symbol == kIntermediate; });
  if (records.empty()) return {};
  return writer.write(std::move(records));
}

}  // namespace ds_jit::cache
