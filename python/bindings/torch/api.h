// Imports torch and looks up, once, the parts of it that the bindings use.
#pragma once

#include <dlpack/dlpack.h>

#include <utility>

#include "python/bindings/core/python.h"

namespace ds_jit::python {

struct TorchApi {
  py::module_ module;
  py::object tensor_type;
  std::pair<int, int> version;
  const DLPackExchangeAPI* exchange = nullptr;  // Null before torch 2.10.

  // Imports torch; throws UnavailableError if that fails.
  static const TorchApi& get();
  // Until then there can be no tensor, and a program that uses only NumPy is spared the import.
  static bool is_imported();

  [[nodiscard]] bool has_c_interface() const { return exchange != nullptr; }
};

}  // namespace ds_jit::python
