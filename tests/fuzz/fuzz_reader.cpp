// Feeds the reader mutations of the fixture. It must not crash or hang, and whatever it accepts
// must be one of the fixture's own entries.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <set>
#include <string>

#include "base/format.h"
#include "cache/database.h"
#include "cache/inventory.h"

namespace {

using namespace ds_jit;

struct Originals {
  Originals() {
    for (const cache::File& file : cache::files_of(FIXTURES "/format1")) {
      for (const cache::Record& record : cache::contents_of(file).records) {
        keys.insert(record.entry.artifact.request_key);
        checksums.insert(record.entry.checksum());
      }
    }
    if (keys.empty()) std::abort();
  }

  void require(const cache::Entry& entry) const {
    if (!checksums.contains(entry.checksum())) std::abort();
  }

  std::set<std::string> keys;
  std::set<std::string> checksums;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  static const Originals originals;
  static const std::filesystem::path path =
      std::filesystem::temp_directory_path() / format_text("ds_jit_fuzz_{}.db", ::getpid());
  platform::write_new_file(path, {reinterpret_cast<const char*>(data), size}, std::nullopt,
                           platform::Durability::kBuffered);

  for (const cache::Record& record : cache::contents_of({path}).records) {
    originals.require(record.entry);
  }
  for (const std::string& key : originals.keys) {
    try {
      const cache::Database database(path);
      for (const auto& artifact : database.artifacts_of(key)) {
        originals.require(database.entry(artifact));
      }
    } catch (const cache::FileError&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
    }
  }
  std::filesystem::remove(path);
  return 0;
}
