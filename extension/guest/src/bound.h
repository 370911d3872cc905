// What the rest of the support library asks about bound classes and their objects.
#pragma once

#include <pybind11/pybind11.h>

namespace pybind11::detail {

// The name in what `spelling_of` gives.
std::string type_spelled(std::string_view spelling);
// The name of the Python class, or else that of the C++ type.
std::string name_of(cpp_type& type);

// Whether a constructor of that class, or of a subclass, has run for the object.
bool has_value(handle self, handle python_class);
// The C++ object in an instance of one bound class, or null.
void* only_value_of(handle self);

// Describes the memory as the flags of a request ask, or throws. The view points into `memory`.
void export_buffer(buffer_info& memory, int flags, Py_buffer& view);

}  // namespace pybind11::detail
