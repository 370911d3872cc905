#include "cache/pack_index.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>

#include "cache/database.h"
#include "platform/files.h"

namespace ds_jit::cache {
namespace {

// Reading a longer list would take more time than the opens that it saves.
constexpr size_t kMaxRemembered = 512;

struct Index {
  platform::FileInfo file;
  std::vector<Artifact> artifacts;  // One more than kMaxRemembered if there are too many.
};

std::shared_ptr<const Index> index_of(const std::filesystem::path& pack) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::shared_ptr<const Index>> indexes;

  const platform::FileInfo file = platform::file_info(pack).value_or(platform::FileInfo{});
  {
    const std::scoped_lock lock(mutex);
    const auto& known = indexes[pack];
    if (known && known->file.size == file.size && known->file.modified == file.modified) {
      return known;
    }
  }
  const auto index =
      std::make_shared<const Index>(file, Database(pack).artifacts(kMaxRemembered + 1));
  const std::scoped_lock lock(mutex);
  return indexes[pack] = index;
}

}  // namespace

std::vector<Artifact> artifacts_in_pack(const std::filesystem::path& pack,
                                        const std::string& request_key) {
  const auto index = index_of(pack);
  if (index->artifacts.size() > kMaxRemembered) return Database(pack).artifacts_of(request_key);
  std::vector<Artifact> found;
  std::ranges::copy_if(index->artifacts, std::back_inserter(found),
                       [&](const Artifact& held) { return held.request_key == request_key; });
  return found;
}

}  // namespace ds_jit::cache
