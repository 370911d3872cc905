// What `ds-jit prewarm` and `ds-jit cache explain` are made of.

#include "runtime/loader/prewarm.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <array>
#include <set>

#include "cache/inventory.h"
#include "jit/properties.h"
#include "jit/target_list.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/op_binding.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/core/user_kernel.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/manifest.h"
#include "runtime/loader/request.h"
#include "runtime/op_support/prewarm_plan.h"

namespace ds_jit::python {
namespace {

namespace fs = std::filesystem;
using runtime::Prewarm;
using Machines = std::vector<jit::Machine>;

Machines machines_for(const std::vector<jit::Target>& targets) {
  Machines machines;
  for (const jit::Target& target : targets) machines.push_back({target, jit::CudaVersion::any()});
  return machines;
}

using Tasks = std::vector<Prewarm::Task>;

// A user's kernel, with any template arguments spelled out.
struct Variant {
  [[nodiscard]] runtime::Kernel kernel() const { return {source, name}; }
  [[nodiscard]] jit::Style style() const {
    return portable ? jit::Style::kPortable : jit::Style::kPlain;
  }

  std::shared_ptr<const jit::Source> source;
  std::string name;
  bool portable;
};

std::string key_of_job(const jit::Job& job) {
  return cache::key_of(runtime::request_for(job, loader().installation().abi_tag()));
}

// For any target, since asking a GPU for its own would start the driver.
bool job_is_cached(const jit::Job& job) {
  const cache::Cache cache(loader().settings().layers);
  return cache.find(key_of_job(job), [](const cache::Candidate&) { return 0; }).has_value();
}

std::string key_of(const Variant& variant, std::string_view backend) {
  const bool on_cpu = backend == name_of(jit::Backend::kCpu);
  return key_of_job(
      variant.kernel().job(variant.style(), on_cpu ? jit::Backend::kCpu : jit::Backend::kCuda));
}

// The tasks, a sentence for each file of `caches` that could not be read in full, and the foreign
// jobs there, which the tasks do not cover.
std::tuple<Tasks, std::vector<std::string>, std::vector<cache::Record>> plan(
    const std::vector<std::string>& ops, const std::vector<Variant>& variants,
    const std::vector<jit::Job>& jobs, const std::vector<fs::path>& caches,
    const Machines& machines) {
  runtime::PrewarmPlan plan(machines, loader().installation().abi_tag());
  for (const std::string& op : ops) plan.add(OpBinding::named(op).op);
  const bool has_gpu = std::ranges::any_of(machines, [](const jit::Machine& machine) {
    return machine.target.backend() == jit::Backend::kCuda;
  });
  for (const Variant& variant : variants) plan.add(variant.kernel(), variant.style(), has_gpu);
  for (const jit::Job& job : jobs) plan.add(job);
  std::vector<std::string> unread;
  std::vector<cache::Record> foreign;
  const std::vector<const runtime::Op*> all_ops = OpBinding::all_ops();
  for (const fs::path& path : caches) {
    cache::require_cache(path);
    for (const cache::File& file : cache::files_of(path)) {
      const cache::Contents contents = cache::contents_of(file);
      if (!contents.problem.empty()) {
        unread.push_back(py::str(lenient_text(format_text(
            "{} is left out, in whole or in part: {}.", to_utf8(file.path), contents.problem))));
      }
      for (const cache::Record& record : contents.records) {
        const jit::Job job = runtime::job_of(record.request);
        if (runtime::is_lost_to_rewriting(job.source)) {
          unread.push_back(format_text(
              "{} is left out, because an earlier release rewrote its __has_include; run the "
              "program again.",
              runtime::label_of(job)));
        } else if (job.style == jit::Style::kForeign) {
          foreign.push_back(record);
        } else {
          plan.add_used(record.request, all_ops);
        }
      }
    }
  }
  return {plan.tasks(), unread, std::move(foreign)};
}

// The tasks for these jobs that `planned` lacks.
Tasks plan_more(const Tasks& planned, const std::vector<jit::Job>& jobs,
                const std::vector<jit::Job>& migrations, const Machines& machines) {
  runtime::PrewarmPlan plan(machines, loader().installation().abi_tag());
  for (const jit::Job& job : jobs) plan.add(job);
  for (const jit::Job& job : migrations) plan.add(job, true);
  std::set<std::string> keys;
  for (const Prewarm::Task& task : planned) keys.insert(cache::key_of(task.request));
  Tasks tasks = plan.tasks();
  std::erase_if(tasks,
                [&](const auto& task) { return keys.contains(cache::key_of(task.request)); });
  return tasks;
}

// Within `pack` alone, if one is named.
std::vector<std::optional<std::string>> why_cold(const Tasks& tasks,
                                                 const std::optional<fs::path>& pack) {
  if (pack) cache::require_cache(*pack);
  return runtime::why_cold(loader().installation(),
                           pack ? cache::Layers{.read_only = {*pack}} : loader().settings().layers,
                           tasks);
}

std::optional<std::string> why_no_local_gpu() try {
  runtime::cuda::machine_of(0);
  return std::nullopt;
} catch (const UnavailableError& error) {
  return error.what();
}

const char* run_task(Prewarm& prewarm, size_t task) {
  const ActiveCall call;
  Prewarm::Outcome outcome{};
  without_gil([&] { outcome = prewarm.run(task); });
  return std::array{"cached", "compiled", "unsuited"}[static_cast<size_t>(outcome)];
}

// Compiles each variant for each machine that can run it, and describes the binaries.
py::list compile(const std::vector<Variant>& variants, const Machines& machines) {
  using namespace py::literals;
  runtime::PrewarmPlan plan(machines, loader().installation().abi_tag());
  for (const Variant& variant : variants) plan.add(variant.kernel(), variant.style(), false);
  Prewarm work(loader(), plan.tasks());
  for (size_t task = 0; task < plan.tasks().size(); ++task) run_task(work, task);

  py::list binaries;
  for (const auto& [request, entry] : work.records()) {
    if (runtime::job_of(request).style == jit::Style::kForeign) continue;  // A manifest.
    const auto properties = jit::Properties::parse(entry.signature);
    binaries.append(
        py::dict("kernel"_a = runtime::job_of(request).kernel, "target"_a = entry.artifact.target,
                 "registers"_a = properties.registers, "shared_bytes"_a = properties.shared_bytes,
                 "local_bytes"_a = properties.local_bytes));
  }
  return binaries;
}

std::set<std::pair<std::string, std::string>> targets_and_compilers(const Prewarm& prewarm) {
  std::set<std::pair<std::string, std::string>> pairs;
  for (const cache::Record& record : prewarm.records()) {
    pairs.emplace(record.entry.artifact.target, record.entry.artifact.compiler);
  }
  return pairs;
}

}  // namespace

void bind_prewarm(py::module_& module) {
  const py::class_<jit::Machine> machine(module, "Machine", py::module_local());
  const py::class_<cache::Record> record(module, "Record", py::module_local());
  module.def("cpus",
             [](std::string_view text) { return machines_for(jit::parse_cpu_targets(text)); });
  module.def("gpus",
             [](std::string_view text) { return machines_for(jit::parse_gpu_targets(text)); });
  module.def("local_gpus", runtime::cuda::distinct_machines);
  module.def("why_no_local_gpu", why_no_local_gpu);

  py::class_<Prewarm::Task>(module, "Task", py::module_local())
      .def_property_readonly("name",
                             [](const Prewarm::Task& self) {
                               return runtime::label_of(runtime::job_of(self.request));
                             })
      .def_readonly("is_migration", &Prewarm::Task::is_migration)
      .def_readonly("is_obsolete", &Prewarm::Task::is_obsolete)
      .def_property_readonly("target",
                             [](const Prewarm::Task& self) { return self.machine.target.name(); });
  py::class_<Variant>(module, "Variant", py::module_local())
      .def(py::init([](const UserProgram& program, std::string name, bool portable) {
        return Variant{program.source, std::move(name), portable};
      }))
      .def_readonly("portable", &Variant::portable)
      .def("key", key_of);
  py::class_<jit::Job>(module, "Job", py::module_local())
      .def_readonly("kernel", &jit::Job::kernel)
      .def_property_readonly(
          "is_for_gpu", [](const jit::Job& self) { return self.backend == jit::Backend::kCuda; })
      .def("key", key_of_job)
      .def("is_cached", job_is_cached, py::call_guard<ActiveCall>());
  module.def("compile", compile);
  module.def("why_cold", why_cold);
  module.def("plan", plan);
  module.def("plan_more", plan_more);

  py::class_<Prewarm>(module, "Prewarm", py::module_local())
      .def(py::init([](Tasks tasks, const std::optional<fs::path>& output) {
        return std::make_unique<Prewarm>(loader(), std::move(tasks), output);
      }))
      .def(py::init(
          [](Tasks tasks) { return std::make_unique<Prewarm>(loader(), std::move(tasks)); }))
      .def("run", run_task)
      .def("cancel", &Prewarm::cancel)
      .def("targets_and_compilers", targets_and_compilers)
      .def("write", [](const Prewarm& self) { return to_dict(self.write()); });
}

}  // namespace ds_jit::python
