// A hit and a publish in a cache of 10 entries and of 100,000. A hit is the loader's whole path:
// the key, the lookup, the checksum and the link.
//
// Usage: cache_scale CLANG_EXECUTABLE SCRATCH_FOLDER, which needs 4 GB and is removed afterwards.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <utility>

#include "base/format.h"
#include "cache/pack.h"
#include "jit/clang.h"
#include "runtime/loader/loader.h"
#include "runtime/loader/request.h"

namespace {

using namespace ds_jit;
namespace fs = std::filesystem;

constexpr int kTrials = 301;

struct NoCompilers final : runtime::Installation {
  [[nodiscard]] fs::path clang_executable() const override { return {}; }
  [[nodiscard]] std::vector<fs::path> nvrtc_libraries() const override { return {}; }
  [[nodiscard]] fs::path nvrtc_executable() const override { return {}; }
  [[nodiscard]] std::string abi_tag() const override { return "benchmark"; }
};

jit::Job job_number(int number) {
  return jit::Job::make({.name = std::to_string(number),
                         .text = "#include <ds_jit/kernel.h>\n"
                                 "DS_JIT_KERNEL twice(int64_t i, float* x) { x[i] *= 2; }"},
                        "twice", jit::Style::kPortable, jit::Backend::kCpu);
}

cache::Request request_number(int number) {
  return runtime::request_for(job_number(number), NoCompilers().abi_tag());
}

// The jobs differ only in name, so one binary answers them all.
cache::Record record_number(int number, cache::Entry entry) {
  cache::Request request = request_number(number);
  entry.artifact.request_key = cache::key_of(request);
  return {std::move(request), std::move(entry)};
}

std::string timed(const std::function<void(int)>& trial) {
  std::vector<double> milliseconds;
  for (int i = 0; i < kTrials; ++i) {
    const auto start = std::chrono::steady_clock::now();
    trial(i);
    const auto elapsed = std::chrono::steady_clock::now() - start;
    milliseconds.push_back(std::chrono::duration<double, std::milli>(elapsed).count());
  }
  double total = 0;
  for (const double each : milliseconds) total += each;
  std::ranges::sort(milliseconds);
  return format_text("median {:.2f} ms, mean {:.2f} ms", milliseconds[kTrials / 2],
                     total / kTrials);
}

std::string time_hits(const fs::path& directory, int entries) {
  ::setenv("DS_JIT_CACHE_DIR", directory.c_str(), 1);
  const NoCompilers installation;
  return timed(
      [&](int i) { runtime::Loader(installation).load(job_number(i * 331 % entries), {}); });
}

void measure(const fs::path& scratch, int entries, const cache::Entry& entry) {
  const cache::Directory singles(scratch / "singles");
  std::vector<cache::Record> packed;
  std::uint64_t bytes = 0;
  for (int i = 0; i < entries; ++i) {
    cache::Record record = record_number(i, entry);
    bytes += singles.publish(record);
    record.request.clear();  // A hit never reads it, and with it the pack would be over its limit.
    packed.push_back(std::move(record));
  }
  const auto pack =
      cache::PackWriter(cache::Directory(scratch / "packed")).write(std::move(packed));
  std::cout << entries << " entries\n"
            << "  hit, singles:  " << time_hits(singles.root(), entries) << "\n"
            << "  hit, one pack: " << time_hits(pack.path.parent_path(), entries) << "\n";

  // The large cache is full, so that its publishes pay for eviction too.
  const cache::Cache cache(
      {.writable = singles, .limits = {std::max(bytes, cache::Limits().bytes)}});
  std::cout << "  publish:       "
            << timed([&](int i) { cache.publish(record_number(entries + i, entry)); }) << "\n";
  fs::remove_all(scratch);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3 || fs::exists(arguments[2])) {
    throw std::invalid_argument("give the Clang executable and a folder that does not exist yet");
  }
  const cache::Record compiled = runtime::compile_record(
      request_number(0), jit::Clang({arguments[1]}), jit::Machine::this_cpu().target);
  for (const int entries : {10, 100'000}) measure(arguments[2], entries, compiled.entry);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
