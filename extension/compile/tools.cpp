#include "extension/compile/tools.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cache/maintenance.h"
#include "platform/temporary_folder.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/request.h"

namespace ds_jit::extension {
namespace {

using End = platform::ProcessResult::End;

// One of FlashAttention's files takes minutes, and gigabytes.
constexpr std::chrono::minutes kTimeLimit{30};
constexpr std::uint64_t kMemoryLimit = std::uint64_t{16} << 30;

// Every kernel of a file waits for the same bitcode, and many files for the same headers.
constexpr std::chrono::seconds kWaitForIntermediate{120};

constexpr const char* kLibraryHeaders = "/cuda/libraries";

std::string header_folder(size_t index) { return format_text("/cuda/include/{}", index); }

class StepCompiler final : public jit::Compiler {
 public:
  StepCompiler(const Environment& environment, Step step, jit::CheckInterrupt check_interrupt)
      : environment_(environment),
        step_(std::move(step)),
        check_interrupt_(std::move(check_interrupt)) {}

  [[nodiscard]] std::string name() const override { return step_.name(environment_); }
  [[nodiscard]] jit::Binary compile(const jit::Job& /*job*/,
                                    const jit::Target& target) const override {
    return step_.run(Tools(environment_, check_interrupt_), target);
  }

 private:
  const Environment& environment_;
  Step step_;
  jit::CheckInterrupt check_interrupt_;
};

}  // namespace

Tools::Tools(const Environment& environment, const jit::CheckInterrupt& check_interrupt)
    : environment_(environment),
      check_interrupt_(check_interrupt),
      cuda_(environment.cuda_files()),
      clang_({environment.loader().installation().clang_executable(),
              check_interrupt,
              kTimeLimit,
              {kMemoryLimit}},
             runtime::library_folder_of(environment.loader().installation())) {}

void Tools::require_cuda() const {
  if (!cuda_.why_incomplete.empty()) throw UnavailableError(cuda_.why_incomplete);
}

std::string Tools::clang(Options options, jit::Files files, std::string main,
                         std::string_view main_name) const {
  auto result = try_clang(std::move(options), std::move(files), std::move(main), main_name);
  if (result.end != End::kSucceeded) throw CompileError(result.errors);
  return std::move(result.output);
}

platform::ProcessResult Tools::try_clang(Options options, jit::Files files, std::string main,
                                         std::string_view main_name) const {
  jit::Mounts mounts = mounts_;
  for (size_t index = 0; index < cuda_.header_folders.size(); ++index) {
    mounts[header_folder(index)] = cuda_.header_folders[index];
  }
  for (const auto& header : cuda_.library_headers) {
    mounts[format_text("{}/{}", kLibraryHeaders, to_utf8(header.filename()))] = header;
  }
  if (!cuda_.libdevice.empty()) mounts[kLibdevice] = cuda_.libdevice;
  return clang_.run(std::move(options), std::move(files), std::move(main), mounts, main_name);
}

std::string Tools::path_of(std::string_view file) const {
  return format_text("{}/{}", clang_.root(), file);
}

Options Tools::system_folders() const {
  Options options;
  const auto add = [&](std::string folder) {
    options.insert(options.end(), {"-isystem", std::move(folder)});
  };
  for (const char* name : {"include", "cxx", "c"}) {
    add(format_text("{}/{}", jit::kLibraryRoot, name));
  }
  for (size_t index = 0; index < cuda_.header_folders.size(); ++index) add(header_folder(index));
  add(kLibraryHeaders);
  add(format_text("{}/last_resort", jit::kLibraryRoot));
  return options;
}

// An installer makes a folder's files anew, which changes the folder's time.
std::string Tools::stamp_of_headers() const {
  std::string stamp = library_digest(environment_);
  for (const auto* paths : {&cuda_.header_folders, &cuda_.library_headers}) {
    for (const auto& path : *paths) {
      const auto info = platform::file_info(path).value_or(platform::FileInfo{});
      stamp += format_text("\n{} {}", to_utf8(path), info.modified.time_since_epoch().count());
    }
  }
  return cache::digest({stamp});
}

std::string Tools::ptxas(Options options, std::string_view ptx) const try {
  const platform::TemporaryFolder folder;
  const auto input = folder.write("kernel.ptx", ptx);
  const auto output = folder.path() / "kernel.cubin";
  options.insert(options.end(), {to_utf8(platform::path_for_child(input)), "-o",
                                 to_utf8(platform::path_for_child(output))});
  const jit::CompilerProcess process{
      cuda_.ptxas, check_interrupt_, kTimeLimit, {kMemoryLimit, folder.path()}};
  const auto result = process.run(options, "");
  // A process that ignores SIGCHLD gets no status, and ptxas writes no file if it finds an error.
  const bool has_finished = result.end == End::kSucceeded || result.end == End::kFailed;
  auto cubin = has_finished ? platform::read_file(output) : std::nullopt;
  if (!cubin) throw CompileError(result.errors + result.output);
  return std::move(*cubin);
} catch (const std::system_error& error) {
  fail<UnavailableError>("ptxas needs a temporary directory ({}); set TMPDIR or TMP to one",
                         error.what());
}

cache::Entry Tools::intermediate(const jit::Job& job, const jit::Target& target,
                                 const std::function<jit::Binary()>& make) const {
  const runtime::Loader& loader = environment_.loader();
  const cache::Cache cache(loader.settings().layers);
  cache::Record record{.request = runtime::request_for(job, loader.installation().abi_tag())};
  cache::Entry& entry = record.entry;
  entry.artifact = {cache::key_of(record.request), target.name(), clang_.name()};
  entry.label = runtime::label_of(job);
  entry.symbol = cache::kIntermediate;
  const auto find = [&] {
    return cache.find(entry.artifact.request_key, [&](const cache::Candidate& candidate) {
      return candidate.artifact == entry.artifact ? std::optional(0) : std::nullopt;
    });
  };
  if (auto found = find()) return std::move(*found);
  const auto lock =
      cache.lock_for_compiling(entry.artifact, entry.label, check_interrupt_, kWaitForIntermediate);
  if (auto found = find()) return std::move(*found);

  jit::Binary made = make();
  entry.signature = std::move(made.signature);
  entry.binary = std::move(made.bytes);
  cache.publish(record);
  return std::move(entry);
}

bool Tools::keeps_intermediates() const {
  return environment_.loader().settings().layers.writable.has_value();
}

// The caller holds the GIL the first time, since a unit's job is made before anything is compiled.
const std::string& library_digest(const Environment& environment) {
  static std::string digest;
  if (!digest.empty()) return digest;
  const auto path = runtime::library_folder_of(environment.loader().installation()) / "digest";
  const auto text = platform::read_file(path);
  if (!text) fail<UnavailableError>("cannot read {}; reinstall ds-jit", to_utf8(path));
  if (digest.empty()) digest = *text;
  return digest;
}

std::string key_of(const Environment& environment, const jit::Job& job) {
  return cache::key_of(runtime::request_for(job, environment.loader().installation().abi_tag()));
}

jit::ChooseCompiler compiler_of(const Environment& environment, Step step) {
  return [&environment, step = std::move(step)](const jit::Machine& machine,
                                                const jit::CheckInterrupt& check_interrupt) {
    return jit::CompilerChoice{std::make_shared<StepCompiler>(environment, step, check_interrupt),
                               step.target_for(machine)};
  };
}

}  // namespace ds_jit::extension
