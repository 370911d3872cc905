#include "extension/compile/device_code.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "extension/compile/front_end.h"
#include "extension/compile/host_object.h"
#include "extension/compile/refusal.h"
#include "jit/symbol_names.h"
#include "platform/fork_guard.h"

namespace ds_jit::extension {
namespace {

constexpr size_t kMaxLabelBytes = 300;  // A template's instance may have a name of many pages.

std::string keys_of(const Units& units) {
  return join(units, "\n", [](const auto& unit) { return unit->key(); });
}

jit::Machine gpu_to_check(const Unit& unit) {
  const int best = unit.environment().best_gpu();
  return {{.kind = jit::Target::Kind::kCubin,
           .level = best != 0 ? best : likely_gpu(unit.source().options)},
          jit::CudaVersion::any()};
}

}  // namespace

std::vector<DeviceCode> DeviceCode::of(const Units& units) {
  std::vector<DeviceCode> all;
  Units relocatable;
  for (const auto& unit : units) {
    if (unit->is_relocatable()) {
      relocatable.push_back(unit);
    } else if (unit->is_cuda()) {
      all.push_back(DeviceCode({unit}));
    }
  }
  if (!relocatable.empty()) all.push_back(DeviceCode(std::move(relocatable)));
  return all;
}

jit::Job DeviceCode::module_job(std::string label, std::string glue, Choose choose) const {
  const Unit& first = *units_.front();
  const auto make = [units = units_, label, choose = std::move(choose)](const Tools& tools,
                                                                        const jit::Target& target) {
    std::vector<std::shared_ptr<const Bitcode>> files;
    ModuleContents contents;
    for (const auto& unit : units) {
      choose(files.emplace_back(unit->bitcode(tools, target))->index, contents);
    }
    if (contents.kernels.empty() && contents.variables.empty()) return jit::Binary();
    const jit::Source& source = units.front()->source();
    try {
      return make_module(tools, files, contents, source.options, target);
    } catch (const CompileError& error) {
      refuse(format_text("{} in {} does not compile for {}", label, source.name, target.name()),
             error.what());
    }
  };
  const auto target_for = [unit = units_.front()](const jit::Machine& gpu) {
    return target_for_gpu(unit->source().options, gpu);
  };
  const auto name = [](const Environment&) { return "ptxas-" + kCudaRelease.text(); };
  return {.style = jit::Style::kForeign,
          .backend = jit::Backend::kCuda,
          .source = {.name = first.source().name},
          .kernel = std::move(label),
          .glue = std::move(glue),
          .own_compiler = compiler_of(first.environment(), {name, target_for, make})};
}

jit::Job DeviceCode::lone_kernel_job(const std::string& mangled_name) const {
  return module_job(
      jit::source_name_of(mangled_name).substr(0, kMaxLabelBytes),
      format_text("// A kernel of an extension\n{}\n{}", keys_of(units_), mangled_name),
      [mangled_name](const DeviceIndex& file, ModuleContents& contents) {
        if (file.lone_kernels.contains(mangled_name)) {
          contents.kernels.insert(mangled_name);
        }
      });
}

jit::Job DeviceCode::shared_module_job() const {
  return module_job(
      "shared module", std::string(kSharedModuleMark) + keys_of(units_),
      [takes_all = !has_lone_kernels()](const DeviceIndex& file, ModuleContents& contents) {
        contents.kernels.insert(file.sharing_kernels.begin(), file.sharing_kernels.end());
        if (takes_all) contents.kernels.insert(file.lone_kernels.begin(), file.lone_kernels.end());
        contents.variables.insert(file.variables.begin(), file.variables.end());
      });
}

std::vector<jit::Job> DeviceCode::jobs() const {
  const auto registers = [](const auto& unit) { return registers_anything(unit->object()); };
  if (std::ranges::none_of(units_, registers)) return {};
  std::vector<jit::Job> all{shared_module_job()};
  if (!has_lone_kernels()) return all;
  for (const std::string& name : kernels_registered_by(units_.front()->object())) {
    all.push_back(lone_kernel_job(name));
  }
  return all;
}

void DeviceCode::check() const {
  const Unit& first = *units_.front();
  const Environment& environment = first.environment();
  runtime::Loader& loader = environment.loader();
  const runtime::Settings settings = loader.settings();
  const bool has_passed = has_lone_kernels()
                              ? first.has_been_checked() || !registers_anything(first.object())
                              : !cache::Cache(settings.layers)
                                     .candidates(key_of(environment, shared_module_job()))
                                     .empty();
  if (has_passed || !settings.may_compile) return;

  const jit::Machine gpu = gpu_to_check(first);
  if (!has_lone_kernels()) {  // Only linking them shows what relocatable files lack.
    loader.fetch(shared_module_job(), gpu);
    return;
  }
  const platform::ForkGuard no_forks;
  const Tools tools(environment, [&] { loader.installation().check_interrupt(); });
  std::ignore = first.bitcode(tools, target_for_gpu(first.source().options, gpu));
}

void DeviceCode::prepare_to_check(const Unit& unit) try {
  const runtime::Loader& loader = unit.environment().loader();
  const platform::ForkGuard no_forks;
  const Tools tools(unit.environment(), [&] { loader.installation().check_interrupt(); });
  const Options& options = unit.source().options;
  precompile_for(tools, {unit.whole_source(), true, standards_to_try(options).front(),
                         target_for_gpu(options, gpu_to_check(unit))});
} catch (const CompileError&) {
  return;  // The passes themselves explain it.
}

std::vector<jit::Job> jobs_of(const Units& units) {
  std::vector<jit::Job> all;
  std::set<std::string> folders;
  for (const auto& unit : units) {
    all.push_back(unit->job());
    // Many units may have the same, and each copy is large.
    for (auto& [key, job] : unit->folder_jobs()) {
      if (folders.insert(key).second) all.push_back(std::move(job));
    }
    if (unit->bridge()) all.push_back(unit->bridge()->job());
  }
  for (const DeviceCode& code : DeviceCode::of(units)) {
    std::ranges::move(code.jobs(), std::back_inserter(all));
  }
  return all;
}

}  // namespace ds_jit::extension
