// What `ds-jit prewarm` and `ds-jit cache explain` are made of.

#include "runtime/prewarm.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <set>

#include "cache/inventory.h"
#include "jit/target_list.h"
#include "python/bindings/ops.h"
#include "runtime/cuda_driver.h"
#include "runtime/request.h"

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

std::vector<Prewarm::Task> plan(const std::vector<std::string>& ops,
                                const std::vector<fs::path>& caches, const Machines& machines) {
  const std::string abi_tag = loader().installation().abi_tag();
  std::vector<cache::Request> requests;
  for (const std::string& op : ops) {
    for (const jit::Backend backend : {jit::Backend::kCuda, jit::Backend::kCpu}) {
      for (const jit::Job& job : OpBinding::named(op).declaration().jobs(backend)) {
        requests.push_back(runtime::request_for(job, abi_tag));
      }
    }
  }
  for (const fs::path& path : caches) {
    cache::require_cache(path);
    for (const cache::File& file : cache::files_of(path)) {
      cache::Contents contents = cache::contents_of(file);
      if (!contents.problem.empty()) {
        cache::report_trouble(std::format("{} is left out, in whole or in part: {}.",
                                          to_utf8(file.path), contents.problem));
      }
      for (cache::Record& record : contents.records) requests.push_back(std::move(record.request));
    }
  }
  return Prewarm::plan(requests, machines);
}

// Within `pack` alone, if one is named.
std::optional<std::string> why_cold(const Prewarm::Task& task,
                                    const std::optional<fs::path>& pack) {
  if (pack) cache::require_cache(*pack);
  return runtime::why_cold(pack ? cache::Layers{.read_only = {*pack}} : loader().settings().layers,
                           task);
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
  py::class_<jit::Machine>(module, "Machine", py::module_local())
      .def_property_readonly("target", [](const jit::Machine& self) { return self.target.name(); });
  module.def("cpus",
             [](std::string_view text) { return machines_for(jit::parse_cpu_targets(text)); });
  module.def("gpus",
             [](std::string_view text) { return machines_for(jit::parse_gpu_targets(text)); });
  module.def("local_gpus", runtime::cuda::distinct_machines);

  py::class_<Prewarm::Task>(module, "Task", py::module_local())
      .def_property_readonly("name",
                             [](const Prewarm::Task& self) {
                               return runtime::label_of(runtime::job_of(self.request));
                             })
      .def_property_readonly("target",
                             [](const Prewarm::Task& self) { return self.machine.target.name(); })
      .def("why_cold", why_cold);
  module.def("plan", plan);

  py::class_<Prewarm>(module, "Prewarm", py::module_local())
      .def(py::init([](std::vector<Prewarm::Task> tasks, const std::optional<fs::path>& output) {
        return Prewarm(loader(), std::move(tasks), output);
      }))
      .def("run", &Prewarm::run, py::call_guard<py::gil_scoped_release>())
      .def("targets_and_compilers", targets_and_compilers)
      .def("write", [](const Prewarm& self) { return to_dict(self.write()); });
}

}  // namespace ds_jit::python
