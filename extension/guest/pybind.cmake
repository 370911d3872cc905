# pybind11's part of the support library.

add_own_unit(python objects casters functions classes arrays c_interface)
add_own_unit(entry entry)
add_own_unit(cuda cuda)
