#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "python/bindings/core/python.h"
#include "runtime/launch/kernel.h"

// Reads what stands between a launch's brackets and its parentheses. Throws TypeError or
// ValueError.
namespace ds_jit::python {

using LaunchShape = std::variant<runtime::Indices, runtime::Grid>;

LaunchShape read_shape(py::handle object);

struct LaunchArguments {
  LaunchArguments(std::span<PyObject* const> objects, std::string_view kernel,
                  std::optional<void*> stream);

  std::vector<runtime::Argument> values;
  std::vector<py::object> capsules;  // Of the arrays that are not torch's.
};

}  // namespace ds_jit::python
