// Links a CPU kernel of torch.compile, and gives it to Python as Inductor's own bindings would.

#include "extension/compile/inductor.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <bit>

#include "base/text.h"
#include "jit/symbol_names.h"
#include "platform/library.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/environment.h"
#include "python/bindings/extension/extension.h"
#include "runtime/loader/request.h"

namespace ds_jit::python {
namespace {

// Never freed, as Python never unloads a module.
struct InductorKernel {
  using Entry = DS_JIT_KERNEL_ABI const char* (*)(const std::int64_t* arguments);
  using AddressOfTensor = void* (*)(PyObject*);

  static PyObject* call(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) {
    auto* const self = static_cast<InductorKernel*>(PyCapsule_GetPointer(capsule, nullptr));
    return called_from_python([&] {
      self->run({arguments, static_cast<size_t>(count)});
      return py::none();
    });
  }

  void run(std::span<PyObject* const> arguments) const {
    if (arguments.size() != kinds.size()) {
      throw py::type_error(format_text("the kernel takes {} arguments", kinds.size()));
    }
    auto* const words = static_cast<std::int64_t*>(__builtin_alloca(kinds.size() * 8));
    for (size_t index = 0; index < kinds.size(); ++index) {
      words[index] = word_of(arguments[index], kinds[index]);
    }
    if (const char* message = entry(words)) throw std::runtime_error(message);
  }

  std::int64_t word_of(py::handle argument, char kind) const {
    if (kind == 'p') return std::bit_cast<std::int64_t>(address_of_tensor(argument.ptr()));
    if (kind == 'f') return std::bit_cast<std::int64_t>(argument.cast<double>());
    return argument.cast<std::int64_t>();
  }

  std::unique_ptr<runtime::cpu::Image> image;
  std::string kinds;  // For each parameter, p, f or i.
  AddressOfTensor address_of_tensor;
  Entry entry = reinterpret_cast<Entry>(image->address_of(ds_jit::extension::kInductorEntry));
  PyMethodDef definition{"kernel",
                         reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                         METH_FASTCALL, nullptr};
};

jit::Job inductor_job(std::string text, std::vector<std::string> options,
                      std::filesystem::path torch, std::string identity, bool exports_sleef) {
  return ds_jit::extension::inductor_job(extension_environment(),
                                         {std::move(torch), std::move(identity), exports_sleef},
                                         std::move(text), std::move(options));
}

// The text, the options and torch's identity, for each.
py::list recorded_inductor_kernels(const std::vector<cache::Record>& records) {
  py::list kernels;
  for (const cache::Record& record : records) {
    const jit::Job job = runtime::job_of(record.request);
    if (const auto identity = ds_jit::extension::torch_identity_of(job)) {
      kernels.append(py::make_tuple(job.source.text, job.source.options, *identity));
    }
  }
  return kernels;
}

py::bytes compile_inductor_kernel(const jit::Job& job) {
  const ActiveCall call;
  std::string object;
  without_gil([&] { object = loader().fetch(job, jit::Machine::this_cpu()).binary; });
  return object;
}

py::object link_inductor_kernel(std::string_view bytes, std::string kinds,
                                std::uintptr_t address_of_tensor) try {
  const ActiveCall call;
  const auto& support = support_library();
  const auto torch = platform::Library::open(platform::library_file_name("torch_cpu"));
  const auto outside = [&](std::string_view name) -> void* {
    if (name.starts_with("Sleef_")) return torch.find<void>(std::string(name).c_str());
    // What extensions have under torch's names is not the installed torch's.
    const bool is_torchs = contains(name, "3c10") || contains(name, "N2at") ||
                           contains(name, "K2at") || contains(name, "5torch") ||
                           name.starts_with("aoti_");
    return is_torchs ? nullptr : support.find(name);
  };
  const jit::ElfObject object(bytes, jit::ElfObject::Role::kExtension);
  auto* const kernel =
      new InductorKernel{support.link({&object, 1}, outside), std::move(kinds),
                         reinterpret_cast<InductorKernel::AddressOfTensor>(address_of_tensor)};
  support.start_own(*kernel->image);
  return result_of(PyCFunction_NewEx(&kernel->definition, py::capsule(kernel).ptr(), nullptr));
} catch (const runtime::cpu::SymbolError& error) {
  fail<CompileError>("its kernel calls {}, and ds_jit does not link libtorch",
                     jit::source_name_of(error.symbol));
}

}  // namespace

void bind_inductor(py::module_& module) {
  module.def("inductor_job", inductor_job);
  module.def("recorded_inductor_kernels", recorded_inductor_kernels);
  module.def("compile_inductor_kernel", compile_inductor_kernel);
  module.def("link_inductor_kernel", link_inductor_kernel);
}

}  // namespace ds_jit::python
