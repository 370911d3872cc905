#include <sys/stat.h>

#include <array>
#include <random>
#include <set>

#include "cache/cache.h"
#include "cache/database.h"
#include "cache/inventory.h"
#include "cache/maintenance.h"
#include "runtime/cpu/linker.h"
#include "runtime/loader/request.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

cache::Record record_of(int number, const std::string& target = "sm_80", size_t size = 5000) {
  cache::Request request{{"source", "kernel " + std::to_string(number)}, {"empty", ""}};
  std::string binary(size, '\0');
  std::mt19937 random(number);
  for (char& byte : binary) byte = static_cast<char>(random());
  return {request, {{cache::key_of(request), target, "nvrtc-13.0"}, "label", "f", "", binary}};
}

struct Store {
  [[nodiscard]] std::optional<cache::Entry> find(const cache::Record& record) const {
    return cache.find(record.entry.artifact.request_key, [](const auto&) { return 0; });
  }
  [[nodiscard]] bool holds(const cache::Record& record) const {
    const auto entry = find(record);
    return entry && entry->binary == record.entry.binary;
  }
  [[nodiscard]] fs::path file_of(const cache::Record& record) const {
    return directory.singles_of(record.entry.artifact.request_key).at(0).path;
  }

  TemporaryDirectory folder;
  cache::Directory directory{folder.path / "a b?#%41 é"};
  cache::Cache cache{{.writable = directory}};
};

TEST_CASE("a key changes with every field, and with where one field ends") {
  const jit::Source source{"a.cpp", "text", {{"N", "1"}}, {{"h.h", "x"}}, {"-O2"}};
  std::set<std::string> keys;
  const auto is_new = [&](const jit::Source& changed, const char* kernel = "k",
                          const char* abi = "abi", jit::Style style = jit::Style::kPortable,
                          jit::Backend backend = jit::Backend::kCuda) {
    const auto request = runtime::request_for(jit::Job::make(changed, kernel, style, backend), abi);
    CHECK(runtime::request_for(runtime::job_of(request), abi) == request);
    return keys.insert(cache::key_of(request)).second;
  };
  CHECK(is_new(source));
  CHECK_FALSE(is_new(source));
  CHECK(is_new({"b.cpp", "text", source.defines, source.headers, source.options}));
  CHECK(is_new({"a.cpp", "text ", source.defines, source.headers, source.options}));
  CHECK(is_new({"a.cpp", "text", {{"N", "2"}}, source.headers, source.options}));
  CHECK(is_new({"a.cpp", "text", {{"N1", ""}}, source.headers, source.options}));
  CHECK(is_new({"a.cpp", "text", source.defines, {{"h.h", "y"}}, source.options}));
  CHECK(is_new({"a.cpp", "text", source.defines, source.headers, {"-O1"}}));
  CHECK(is_new(source, "other"));
  CHECK(is_new(source, "k", "another abi"));
  CHECK(is_new(source, "k", "abi", jit::Style::kPlain));
  CHECK(is_new(source, "k", "abi", jit::Style::kPortable, jit::Backend::kCpu));
}

TEST_CASE("a kernel stored in format 1 still runs") {
  int ran = 0;
  for (const cache::File& file : cache::files_of(FIXTURES "/format1")) {
    for (const auto& [request, entry] : cache::contents_of(file).records) {
      if (entry.artifact.target != "x86-64") continue;
      CHECK(jit::type_name(jit::parse_signature(entry.signature).at(1)) == "float*");
      float value = 1;
      float* address = &value;
      std::array<void*, 1> arguments{static_cast<void*>(&address)};
      runtime::Function(entry, {}).run_on_cpu(0, 1, arguments.data());
      CHECK(value == 1 + std::stof(runtime::job_of(request).source.defines.at("N")));
      ++ran;
    }
  }
  CHECK(ran == 2);
}

TEST_CASE_FIXTURE(Store, "an entry comes back whole, with its request") {
  const cache::Record record = record_of(1);
  CHECK_FALSE(find(record));
  CHECK_FALSE(fs::exists(directory.root()));
  cache.publish(record);
  CHECK(holds(record));
  CHECK_FALSE(find(record_of(2)));
  CHECK(cache::Database(file_of(record)).request(record.entry.artifact.request_key) ==
        record.request);
}

TEST_CASE_FIXTURE(Store, "a single that moves into a pack during a lookup is found") {
  cache.publish(record_of(1));
  // The last pack's entry is ranked after the directory was listed, and before any file is read.
  const fs::path older = directory.root() / "older.db";
  write_file(older, cache::make_database(std::vector{record_of(1, "sm_52")}));
  const auto entry =
      cache.find(record_of(1).entry.artifact.request_key, [&](const cache::Candidate& candidate) {
        if (candidate.file != older) return std::optional(0);
        std::ignore = cache::pack(directory, std::nullopt);
        return std::optional<int>();
      });
  CHECK(entry.has_value());
}

TEST_CASE_FIXTURE(Store, "the best-ranked artifact wins, in whichever layer it lies") {
  cache.publish(record_of(1, "sm_80"));
  const std::vector packed{record_of(1, "sm_86"), record_of(1, "sm_90"), record_of(2, "sm_86")};
  write_file(directory.root() / "fleet.db", cache::make_database(packed));
  const auto entry = cache.find(packed[0].entry.artifact.request_key, [](const auto& candidate) {
    const std::string& target = candidate.artifact.target;
    return target == "sm_90" ? std::nullopt : std::optional(target == "sm_86" ? 0 : 6);
  });
  CHECK(entry.value().artifact.target == "sm_86");
}

TEST_CASE_FIXTURE(Store, "a pack of any size is searched, and a replaced one is read afresh") {
  fs::create_directories(directory.root());
  for (const int count : {3, 600, 4}) {
    std::vector<cache::Record> records;
    records.reserve(count);
    for (int i = 0; i < count; ++i) records.push_back(record_of((1000 * count) + i, "sm_80", 4000));
    write_file(directory.root() / "fleet.db", cache::make_database(records));
    CHECK(holds(records.front()));
    CHECK(holds(records.back()));
    CHECK_FALSE(find(record_of(0)));
  }
}

TEST_CASE_FIXTURE(Store, "another key's intact file under this key's name is a miss") {
  cache.publish(record_of(1));
  cache.publish(record_of(2));
  fs::copy_file(file_of(record_of(2)), file_of(record_of(1)), fs::copy_options::overwrite_existing);
  CHECK_FALSE(find(record_of(1)));
}

TEST_CASE_FIXTURE(Store, "whatever damage a file has, its bytes are right or it is a miss") {
  const cache::Record record = record_of(1);
  cache.publish(record);
  const std::string intact = read_file(file_of(record));
  std::mt19937 random(20261225);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  int misses = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string bytes = intact;
    // Most of a page is padding, so half the trials aim at the headers at its start.
    const size_t at = trial % 2 == 0 ? random() % bytes.size()
                                     : (random() % (bytes.size() / 4096) * 4096) + (random() % 120);
    switch (trial % 3) {
      case 0:
        bytes.resize(at);
        break;
      case 1:
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
        break;
      default:
        for (size_t i = at; i < std::min(at + 600, bytes.size()); ++i) {
          bytes[i] = static_cast<char>(random());
        }
    }
    write_file(file_of(record), bytes);
    const auto entry = find(record);
    REQUIRE((!entry || entry->checksum() == record.entry.checksum()));
    misses += entry ? 0 : 1;
  }
  CHECK(misses > 500);
  cache.publish(record);
  CHECK(holds(record));
}

TEST_CASE_FIXTURE(Store, "the size stays near the cap, and the recently used survive") {
  const cache::Record favourite = record_of(0);
  const std::uint64_t file_size = cache::make_database({&favourite, 1}).size();
  const cache::Cache capped({.writable = directory, .limits = {.bytes = 20 * file_size}});
  write_file(folder.path / "pack", cache::make_database({&favourite, 1}));
  capped.publish(favourite);
  fs::copy_file(folder.path / "pack", directory.root() / "kept.db");
  const fs::path favourite_file = file_of(favourite);
  fs::last_write_time(favourite_file, fs::file_time_type::clock::now() + std::chrono::hours(1));
  for (int i = 1; i < 100; ++i) capped.publish(record_of(i));

  size_t singles = 0;
  for (int shard = 0; shard < cache::Directory::kShards; ++shard) {
    singles += directory.singles_in_shard(shard).size();
  }
  CHECK(singles >= 17);
  CHECK(singles <= 32);
  CHECK(fs::exists(favourite_file));
  CHECK(fs::exists(directory.root() / "kept.db"));
  CHECK_FALSE(find(record_of(1)));
}

TEST_CASE_FIXTURE(Store, "nothing is evicted from a cache that has room") {
  const cache::Record large = record_of(0, "sm_80", 2 << 20);
  const cache::Limits limits{.bytes = 256 << 20};  // A shard's share is less than that entry.
  cache.publish(large);
  for (int i = 0; i < 5000; ++i) cache::trim_occasionally(directory, limits, 30'000);
  CHECK(holds(large));
}

TEST_CASE_FIXTURE(Store, "large entries do not push out the small ones") {
  auto publish = [&, hour = 0](const cache::Record& record) mutable {
    cache.publish(record);
    fs::last_write_time(file_of(record),
                        fs::file_time_type::clock::now() + std::chrono::hours(++hour));
  };
  publish(record_of(0));
  for (int i = 1; i <= 4; ++i) publish(record_of(i, "sm_80", 5 << 20));
  CHECK(cache::trim(directory, {.bytes = 16 << 20}).files == 1);
  CHECK(holds(record_of(0)));
  CHECK_FALSE(find(record_of(1)));
}

TEST_CASE_FIXTURE(Store, "files and shards take their permissions from the root") {
  fs::create_directories(directory.root());
  fs::permissions(directory.root(), fs::perms{01777});
  const mode_t old_umask = ::umask(077);
  cache.publish(record_of(1));
  ::umask(old_umask);
  const fs::path file = file_of(record_of(1));
  CHECK(fs::status(file).permissions() == fs::perms{0644});
  CHECK(fs::status(file.parent_path()).permissions() == fs::perms{01777});
}

}  // namespace
}  // namespace ds_jit::testing
