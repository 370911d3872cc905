#include "python/bindings/extension/environment.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"

namespace ds_jit::python {
namespace {

using ds_jit::extension::CudaFiles;

class PythonEnvironment final : public ds_jit::extension::Environment {
 public:
  [[nodiscard]] runtime::Loader& loader() const override { return python::loader(); }

  [[nodiscard]] CudaFiles cuda_files() const override {
    if (Py_IsInitialized() == 0) return files_at_exit_;
    CudaFiles files;
    with_gil([&] {
      const py::object found = ask("files");
      const auto read = [&]<class Member>(const char* name, Member& member) {
        const py::object value = found.attr(name);
        if (!value.is_none()) member = value.cast<Member>();
      };
      read("header_folders", files.header_folders);
      read("library_headers", files.library_headers);
      read("ptxas", files.ptxas);
      read("libdevice", files.libdevice);
      read("runtime", files.runtime);
      read("why_incomplete", files.why_incomplete);
    });
    return files;
  }

  [[nodiscard]] std::vector<std::filesystem::path> libraries_for(
      const std::string& function) const override {
    if (Py_IsInitialized() == 0) return libraries_at_exit_;
    std::vector<std::filesystem::path> paths;
    with_gil([&] { paths = ask("libraries_for", function).cast<decltype(paths)>(); });
    return paths;
  }

  [[nodiscard]] int best_gpu() const override {
    int capability = 0;
    with_gil([&] { capability = ask("best_gpu").cast<int>(); });
    return capability;
  }

  void remember_for_exit() {
    files_at_exit_.runtime = cuda_files().runtime;
    libraries_at_exit_ = ask("all_libraries").cast<decltype(libraries_at_exit_)>();
  }

 private:
  template <class... Arguments>
  static py::object ask(const char* function, const Arguments&... arguments) {
    return py::module_::import("ds_jit.cpp_extension._cuda").attr(function)(arguments...);
  }

  CudaFiles files_at_exit_;
  std::vector<std::filesystem::path> libraries_at_exit_;
};

PythonEnvironment& environment() {
  static auto* const instance = new PythonEnvironment;
  return *instance;
}

}  // namespace

const ds_jit::extension::Environment& extension_environment() { return environment(); }

void remember_cuda_for_exit() { environment().remember_for_exit(); }

}  // namespace ds_jit::python
