// Imports a Python extension module from its C source, without a shared library on disk.

#include "jit/c_module.h"

#include <pybind11/stl.h>

#include "platform/library.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "runtime/cpu/elf_linker.h"

namespace ds_jit::python {
namespace {

using Names = std::vector<std::string>;

jit::Job make_c_module_job(std::string module, std::string file, std::string text,
                           jit::Files headers, Names options) {
  jit::Source source{.name = std::move(file),
                     .text = std::move(text),
                     .headers = std::move(headers),
                     .options = std::move(options)};
  jit::validate(source);
  return jit::c_module_job(std::move(source), std::move(module));
}

// As the dynamic loader would: the process's own symbols come before those of the libraries.
std::unique_ptr<runtime::cpu::Image> link_to_process(const jit::Job& job, std::string_view bytes,
                                                     const Names& libraries) try {
  std::vector scopes{platform::Library::open("")};
  for (const std::string& name : libraries) scopes.push_back(platform::Library::open(name));
  const jit::ElfObject object(bytes, jit::ElfObject::Role::kExtension);
  return runtime::cpu::link_elf({&object, 1}, [&](std::string_view symbol) -> void* {
    for (const platform::Library& scope : scopes) {
      if (void* address = scope.find<void>(std::string(symbol).c_str())) return address;
    }
    return nullptr;
  });
} catch (const runtime::cpu::SymbolError& error) {
  fail<CompileError>("{} needs {}, which none of its libraries has", job.source.name, error.symbol);
}

py::object import_c_module(const jit::Job& job, const Names& libraries, py::handle spec) {
  const ActiveCall call;
  cache::Entry compiled;
  without_gil([&] { compiled = loader().fetch(job, jit::Machine::this_cpu()); });
  auto image = link_to_process(job, compiled.binary, libraries);
  auto* const initialize = reinterpret_cast<PyObject* (*)()>(image->find("PyInit_" + job.kernel));
  if (initialize == nullptr) {
    fail<CompileError>("{} does not define PyInit_{}", job.source.name, job.kernel);
  }
  const runtime::cpu::Image* const kept = image.release();  // Python never unloads a module.
  for (const auto& each : kept->constructors) reinterpret_cast<void (*)()>(each.function)();

  PyObject* const result = initialize();
  if (result == nullptr || PyModule_Check(result)) return result_of(result);
  auto* const definition = reinterpret_cast<PyModuleDef*>(result);
  py::object module = result_of(PyModule_FromDefAndSpec(definition, spec.ptr()));
  if (PyModule_ExecDef(module.ptr(), definition) != 0) throw py::error_already_set();
  return module;
}

}  // namespace

void bind_c_module(py::module_& module) {
  module.def("c_module_job", make_c_module_job);
  module.def("import_c_module", import_c_module);
}

}  // namespace ds_jit::python
