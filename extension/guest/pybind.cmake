# pybind11's part of the support library.

add_own_unit(python objects casters functions classes arrays c_interface)
add_support_object(entry "${support}/entry.cpp" ${own_cxx_flags} -isystem "${zig}/libcxxabi/include"
                   -isystem "${zig}/libunwind/include")
add_own_unit(cuda cuda)
