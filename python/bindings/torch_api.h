#pragma once

#include <dlpack/dlpack.h>

#include <utility>

#include "python/bindings/bindings.h"

namespace ds_jit::python {

// What the imported torch offers, looked up once.
struct TorchApi {
  py::module_ module;
  py::object tensor_type;
  std::pair<int, int> version;
  const DLPackExchangeAPI* exchange = nullptr;  // Null before torch 2.10.

  // Imports torch; throws UnavailableError if that fails.
  static const TorchApi& get();
  static bool is_installed();  // Imports it, too.

  [[nodiscard]] bool has_c_interface() const { return exchange != nullptr; }
};

// Guarded by the GIL, which `make` may release, so threads that race each make one and leak it.
// Not std::call_once, in which an exception aborts a module with a static libgcc.
template <class Value, class Make>
Value& made_once(Value*& instance, const Make& make) {
  if (instance == nullptr) instance = new Value(make());
  return *instance;
}

// For names looked up on every launch.
inline py::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

py::object call_method(py::handle object, py::handle name);

}  // namespace ds_jit::python
