#include "extension/compile/unit.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "extension/compile/accesses.h"
#include "extension/compile/bridge.h"
#include "extension/compile/casts.h"
#include "extension/compile/front_end.h"
#include "extension/compile/host_object.h"
#include "extension/compile/refusal.h"
#include "platform/fork_guard.h"
#include "runtime/loader/compilers.h"

namespace ds_jit::extension {
namespace {

constexpr auto kRole = jit::ElfObject::Role::kExtension;

jit::Job host_job(const Environment& environment, jit::Source source, Language language) {
  return {.style = jit::Style::kForeign,
          .source = std::move(source),
          .kernel = "host code",
          .glue = format_text("{}{}\n{}", kUnitMark, language == Language::kCuda ? "CUDA" : "C++",
                              library_digest(environment))};
}

}  // namespace

Unit::Unit(const Environment& environment, jit::Source source, Language language)
    : environment_(environment),
      language_(language),
      job_(host_job(environment, std::move(source), language)) {
  jit::Job stored = job_;
  for (const auto& [key, job] : take_large_folders(environment, stored.source)) {
    folder_keys_.push_back(key);
  }
  key_ = key_of(environment, stored);

  // Each of a project's many files may include all of CUTLASS, so a process keeps one copy.
  static auto& known = *new std::set<Header>;
  static std::mutex mutex;
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(mutex);
  for (auto& [name, text] : std::exchange(job_.source.headers, {})) {
    headers_.push_back(&*known.insert(Header(name, std::move(text))).first);
  }
}

Unit::Unit(const Environment& environment, Outline outline, Read read)
    : environment_(environment),
      language_(outline.is_cuda ? Language::kCuda : Language::kCxx),
      job_(host_job(environment, {.name = outline.name, .options = outline.options}, language_)),
      key_(std::move(outline.key)),
      folder_keys_(std::move(outline.folder_keys)),
      read_(std::move(read)) {}

Unit::Outline Unit::outline() const {
  return {key_, source().name, source().options, is_cuda(), folder_keys_};
}

jit::Source Unit::whole_source() const {
  if (read_) {
    const std::shared_ptr<Unit> whole = read_();
    if (whole->key() == key_) return whole->whole_source();
    fail<Error>("{} or a header of its has changed since it was imported; restart the program",
                source().name);
  }
  jit::Source whole = source();
  for (const Header* header : headers_) whole.headers.insert(*header);
  return whole;
}

bool Unit::is_relocatable() const {
  return is_cuda() && std::ranges::count(source().options, kRelocatableOption) > 0;
}

jit::Job Unit::job() const {
  jit::Job job = job_;
  job.source = whole_source();
  take_large_folders(environment_, job.source);
  job.own_compiler =
      compiler_of(environment_,
                  {.name =
                       [](const Environment& in) {
                         return runtime::clang_of(in.loader().installation()).name();
                       },
                   .target_for = [](const jit::Machine& machine) { return machine.target; },
                   .run =
                       [self = shared_from_this()](const Tools& tools, const jit::Target& target) {
                         return self->compile_host_code(tools, target);
                       }});
  return job;
}

JobsByKey Unit::folder_jobs() const {
  if (folder_keys_.empty()) return {};
  jit::Source whole = whole_source();
  return take_large_folders(environment_, whole);
}

bool Unit::is_cached() const {
  return !cache::Cache(environment_.loader().settings().layers).candidates(key_).empty();
}

void Unit::fetch() {
  runtime::Loader& loader = environment_.loader();
  if (host_code_.binary.empty()) {
    host_code_ = loader.fetch(key_, [this] { return job(); }, jit::Machine::this_cpu());
    // Only `prewarm --from` reads them, so they would otherwise be evicted as unused.
    for (const std::string& key : folder_keys_) {
      if (!loader.settings().may_compile) break;
      loader.fetch(key, [&] { return folder_jobs().at(key); }, jit::Machine());
    }
  }
  const std::set<std::string> functions = cuda_functions_called_by(object());
  if (functions.empty() || bridge_) return;
  auto bridge = std::make_shared<Unit>(environment_, bridge_for(functions), Language::kCxx);
  bridge->fetch();
  bridge_ = std::move(bridge);
}

void Unit::offer(const cache::Entry& entry) {
  if (entry.artifact.request_key == key_) host_code_ = entry;
}

jit::ElfObject Unit::object() const { return jit::ElfObject(host_code_.binary, kRole); }

std::string Unit::run(const Tools& tools, const Pass& pass, Options action) const {
  if (!is_cuda()) return run_pass(tools, pass, action);
  // It keeps the private names of relocatable files apart.
  if (is_relocatable()) action.push_back("-cuid=" + key_);
  // With a file of device code, even an empty one, the host code registers each kernel by name.
  constexpr const char* kNoCode = "ds_jit/no_device_code";
  action.insert(action.end(), {"-fcuda-include-gpubinary", tools.path_of(kNoCode)});
  return run_pass(tools, pass, action, {{kNoCode, ""}});
}

jit::Binary Unit::compile_host_code(const Tools& tools, const jit::Target& target) const {
  if (is_cuda() && !host_code_.binary.empty()) {  // It is the same for every CPU.
    return {.signature = host_code_.signature, .bytes = host_code_.binary};
  }
  std::string log;
  for (const std::string& standard : standards_to_try(source().options)) {
    try {
      std::string object = run(tools, {whole_source(), is_cuda(), standard, target}, {"-emit-obj"});
      const jit::ElfObject within_limits(object, kRole);
      return {.signature = standard, .bytes = std::move(object)};
    } catch (const CompileError& error) {
      log = error.what();
    }
  }
  refuse(source().name + " does not compile", log);
}

jit::Job Unit::bitcode_job() const {
  return {.backend = jit::Backend::kCuda,
          .source = {.name = source().name},
          .kernel = "bitcode",
          .glue = "// The bitcode of an extension\n" + key_};
}

std::shared_ptr<const Bitcode> Unit::bitcode(const Tools& tools, const jit::Target& target) const {
  if (const std::scoped_lock lock(mutex_); bitcodes_.contains(target.name())) {
    return bitcodes_.at(target.name());
  }
  cache::Entry entry =
      tools.intermediate(bitcode_job(), target, [&] { return compile_bitcode(tools, target); });
  const auto made =
      std::make_shared<const Bitcode>(std::move(entry.binary), DeviceIndex::parse(entry.signature));
  const std::scoped_lock lock(mutex_);
  return bitcodes_.try_emplace(target.name(), made).first->second;
}

// By way of text, since only Clang can read bitcode, and on Windows it is a stock one.
jit::Binary Unit::compile_bitcode(const Tools& tools, const jit::Target& target) const try {
  std::string ir = run(tools, {whole_source(), true, host_code_.signature, target}, {"-emit-llvm"});
  const auto made = std::make_shared<Bitcode>(Bitcode{.index = DeviceIndex::of(ir)});
  ir = with_accesses_of_nvcc(with_casts_of_the_gpu(without_lists_of_used(std::move(ir))));
  made->bytes = tools.clang(assembler_flags(source().options, target), {}, std::move(ir));
  if (!is_relocatable() && !made->index.doubtful_kernels.empty()) {
    const std::shared_ptr<const Bitcode> file = made;
    make_module(tools, {&file, 1}, {made->index.doubtful_kernels}, source().options, target);
  }
  return {.signature = made->index.text(), .bytes = std::move(made->bytes)};
} catch (const CompileError& error) {
  refuse(format_text("{} does not compile for {}", source().name, target.name()), error.what());
}

bool Unit::has_been_checked() const {
  const cache::Cache cache(environment_.loader().settings().layers);
  return std::ranges::any_of(cache.candidates(key_), &cache::Candidate::in_pack) ||
         !cache.candidates(key_of(environment_, bitcode_job())).empty();
}

}  // namespace ds_jit::extension
