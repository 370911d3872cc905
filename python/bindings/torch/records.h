// Reads NumPy records, ctypes structures and other objects that have the buffer protocol.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "python/bindings/core/argument_name.h"
#include "python/bindings/core/python.h"
#include "runtime/launch/arguments.h"

namespace ds_jit::python {

using RecordFields = std::shared_ptr<const std::vector<runtime::Record::Field>>;

struct CopiedRecord {
  std::string bytes;  // In row-major order.
  RecordFields fields;
};

// Throws TypeError if the object is in another byte order.
CopiedRecord read_record(py::handle object, const ArgumentName& name);

}  // namespace ds_jit::python
