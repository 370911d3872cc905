# pybind11's headers, and its part of the support library.

add_forwarding_headers("aten;library;module" Python.h pybind11/pybind11.h pybind11/stl.h)

add_own_unit(python entry objects cuda)
