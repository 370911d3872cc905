#include "python/bindings/extension/libtorch.h"

#include <cxxabi.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/format.h"
#include "platform/exports.h"
#include "python/bindings/extension/turn.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/tensor_shortcuts.h"

#ifdef _LIBCPPABI_VERSION  // Its header leaves this out.
namespace __cxxabiv1 {
extern "C" void* __cxa_get_globals();
}
#endif

namespace ds_jit::python::extension {
namespace {

std::string parameters_in(const std::string& mangled) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      __cxxabiv1::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return "?";
  std::string text = std::strchr(demangled.get(), '(');
  for (const std::string_view noise : {" const", "&", " ", "(", ")"}) {
    for (size_t at = 0; (at = text.find(noise, at)) != std::string::npos;) {
      text.erase(at, noise.size());
    }
  }
  return text;
}

// What __cxa_get_globals points to.
struct ExceptionGlobals {
  void* caught;
  unsigned uncaught;
};

struct Returned {
  abi::Integer integer;
  double real;
};

// On x86-64 the caller removes the arguments, so a function may be given more than it takes.
template <class... Stack>
Returned call_with(const abi::DirectCall& call, const Stack&... stack) {
  const auto& [a, b, c, d, e, f] = call.integers;
  const auto& [r, s, t, u, v, w, x, y] = call.reals;
  using Word = abi::Integer;
  using Function = Returned(Word, Word, Word, Word, Word, Word, double, double, double, double,
                            double, double, double, double, Stack...);
  return reinterpret_cast<Function*>(call.function)(a, b, c, d, e, f, r, s, t, u, v, w, x, y,
                                                    stack...);
}

}  // namespace

const Libtorch& Libtorch::get() {
  static const Libtorch* instance = nullptr;
  return made_once(instance, [] {
    const TurnIfGilHeld turn;  // This runs Python.
    return Libtorch();
  });
}

Libtorch::Libtorch() {
  if (!TensorShortcuts::get().reaches_at_tensors()) return;
  const auto cpu = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
  if (!cpu) return;
  try {
    const platform::Library& library = *cpu;
    DS_JIT_TENSOR_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)
    reads_tensors_ = true;
    find_what_calls_need();
  } catch (const UnavailableError&) {
    // This ends here on Windows, where the names are MSVC's. Python serves instead.
    wrap_ = nullptr;
  }
}

void Libtorch::find_what_calls_need() {
  python_ = platform::Library::if_loaded(platform::library_file_name("torch_python"));
  void* undefined = nullptr;
  if (!python_ || aoti_torch_new_uninitialized_tensor(&undefined) != 0) return;
  undefined_ = *static_cast<abi::TensorHandle*>(undefined);
  python_->require("__cxa_get_globals", exception_globals_);
  python_->require(
      "_ZN5torch29translate_exception_to_pythonERKNSt15__exception_ptr13exception_ptrE",
      translate_);
  python_->require("_Z16THPVariable_WrapRKN2at10TensorBaseE", wrap_);
  // This library has an unwinder of its own, which fills its tables at its first throw. Until then
  // it could not catch what libtorch's unwinder brings.
  try {
    throw std::exception();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

void* Libtorch::find_operator(std::string_view name, std::string_view parameters) const {
  const std::string mangled =
      platform::exported_name_starting_with(format_text("_ZN2at4_ops{}{}4callE", name.size(), name),
                                            reinterpret_cast<const void*>(aoti_torch_get_dim));
  if (mangled.empty() || parameters_in(mangled) != parameters) return nullptr;
  return find_exported(mangled.c_str());
}

void* Libtorch::find_exported(const char* mangled_name) const {
  return calls_operators() && python_ ? python_->find<void>(mangled_name) : nullptr;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if Python cannot even make an exception.
PyObject* Libtorch::call(abi::DirectCall& call) const noexcept {
  try {
    const Returned returned =
        call.stack_words == 0 ? call_with(call) : call_with(call, std::to_array(call.stack));
    call.integers[0] = returned.integer;
    call.reals[0] = returned.real;
    return nullptr;
  } catch (...) {
    return current_exception_for_python();
  }
}

PyObject* Libtorch::current_exception_for_python() const {
  // libtorch's C++ library counted the throw, and this library's copy counted the catch.
  --static_cast<ExceptionGlobals*>(exception_globals_())->uncaught;
  ++reinterpret_cast<ExceptionGlobals*>(__cxxabiv1::__cxa_get_globals())->uncaught;

  const WithGil gil;
  if (const std::exception_ptr thrown = std::current_exception()) translate_(thrown);
  if (PyErr_Occurred() == nullptr)
    py::set_error(PyExc_RuntimeError, "torch threw an unknown error");
  return py::object(py::error_already_set().value()).release().ptr();
}

}  // namespace ds_jit::python::extension
