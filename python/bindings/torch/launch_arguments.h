// Converts the shape and the arguments of `kernel[shape](arguments)` from Python objects. Throws
// TypeError or ValueError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"
#include "python/bindings/torch/records.h"
#include "runtime/launch/kernel.h"

namespace ds_jit::python {

using LaunchShape = std::variant<runtime::Indices, runtime::Grid>;

// With `takes_shape`, a tuple or a list of ints is the shape of a portable launch.
LaunchShape read_shape(py::handle object, bool takes_shape);

struct LaunchArguments {
  LaunchArguments(std::span<PyObject* const> objects, std::string_view kernel,
                  std::optional<void*> stream);

  std::vector<runtime::Argument> values;
  std::vector<py::object> capsules;  // These keep the arrays of other libraries alive.

 private:
  runtime::Argument read_struct(py::handle object, const ArgumentName& name);

  std::vector<std::vector<runtime::Number>> tuples_;
  std::vector<RecordFields> fields_;
  runtime::StructMemory records_;
};

}  // namespace ds_jit::python
