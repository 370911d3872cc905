// The loader, and what it can say about this machine.

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "platform/environment.h"
#include "platform/log.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/op_binding.h"
#include "python/bindings/core/python.h"
#include "python/bindings/core/threads.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/pause.h"

namespace ds_jit::python {
namespace {

namespace fs = std::filesystem;
using namespace py::literals;

// Asks ds_jit._installation, from whichever thread is loading a kernel.
class PythonInstallation final : public runtime::Installation {
 public:
  [[nodiscard]] fs::path clang_executable() const override {
    return ask<fs::path>("clang_executable");
  }
  [[nodiscard]] std::vector<fs::path> nvrtc_libraries() const override {
    return ask<std::vector<fs::path>>("nvrtc_libraries");
  }
  [[nodiscard]] fs::path nvrtc_executable() const override {
    return ask<fs::path>("nvrtc_executable");
  }
  [[nodiscard]] std::vector<fs::path> cuda_header_folders(int major) const override {
    return ask<std::vector<fs::path>>("cuda_header_folders", major);
  }

  [[nodiscard]] std::string prewarm_options_for(const jit::Job& job,
                                                const std::string& key) const override {
    for (const runtime::Op* op : OpBinding::all_ops()) {
      for (const runtime::KernelVariant* variant : op->kernels(job.backend)) {
        if (variant->name() == job.kernel) return format_text("--ops {}", op->name);
      }
    }
    return call<std::string>("ds_jit._libraries", "prewarm_options_for", job.kernel,
                             name_of(job.backend), key);
  }

  [[nodiscard]] std::string prewarm_command(const std::string& options) const override {
    return call<std::string>("ds_jit._machine", "prewarm_command", options);
  }

  void check_interrupt() const override {
    python::check_interrupt();
    with_gil(runtime::note_pause);
  }

  // Kernels take plain pointers, so only a new major version of torch might concern them.
  [[nodiscard]] std::string abi_tag() const override {
    std::string version = "2";
    with_gil([&] {
      const py::object torch = py::module_::import("sys").attr("modules").attr("get")("torch");
      version = py::str(py::getattr(torch, "__version__", py::str(version)));
    });
    return format_text("torch{}-pointers", version.substr(0, version.find('.')));
  }

 private:
  template <class Answer, class... Arguments>
  static Answer ask(const char* function, Arguments... arguments) {
    return call<Answer>("ds_jit._installation", function, arguments...);
  }

  template <class Answer, class... Arguments>
  static Answer call(const char* module, const char* function, Arguments... arguments) {
    Answer answer;
    with_gil([&] {
      answer = py::module_::import(module).attr(function)(arguments...).template cast<Answer>();
    });
    return answer;
  }
};

py::dict stats() {
  const runtime::History history = loader().history();
  py::list loads;
  for (const auto& [label, target, compiled, seconds] : history.latest) {
    loads.append(py::dict("name"_a = label, "target"_a = target, "compiled"_a = compiled,
                          "seconds"_a = seconds));
  }
  return py::dict("compiled"_a = history.compiled, "cache_hits"_a = history.cache_hits,
                  "compile_seconds"_a = history.compile_seconds, "kernels"_a = loads);
}

py::dict settings() {
  const auto [layers, why_not_writable, may_compile] = loader().settings();
  const auto writable = layers.writable ? std::optional(layers.writable->root()) : std::nullopt;
  return py::dict("directory"_a = writable, "why_no_directory"_a = why_not_writable,
                  "read_only"_a = layers.read_only, "max_size"_a = layers.limits.bytes,
                  "may_compile"_a = may_compile);
}

py::dict describe_nvrtc(const fs::path& path) {
  const jit::NvrtcLibrary nvrtc(path);
  return py::dict("version"_a = nvrtc.version().text(), "architectures"_a = nvrtc.architectures());
}

}  // namespace

runtime::Loader& loader() {
  // Never destroyed: threads may run kernels during exit.
  static auto* const instance = new runtime::Loader(*new PythonInstallation);
  return *instance;
}

void bind_loader(py::module_& module) {
  module.def("add_cache", [](const fs::path& path) { loader().add_cache(path); });
  module.def("log_info", log::info);
  module.def("log_warning", log::warn);
  module.def("set_pauses_explained", runtime::set_pauses_explained);
  module.def("stats", stats);
  module.def("setting", platform::setting);
  module.def("settings", settings);
  module.def("cpu_target", [] { return jit::Machine::this_cpu().target.name(); });
  module.def("clang_name", [] { return runtime::clang_of(loader().installation()).name(); });
  module.def("driver_version", [] { return runtime::cuda::driver_version().text(); });
  module.def("nvrtc_libraries", [] { return runtime::nvrtc_libraries(loader().installation()); });
  module.def("describe_nvrtc", describe_nvrtc);
}

}  // namespace ds_jit::python
