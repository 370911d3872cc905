// Finds a function of a shared library of whose name only the start is known.
#pragma once

#include <string>
#include <string_view>

namespace ds_jit::platform {

// The whole name, in the library that `neighbour` lies in. Empty if there is none, and on Windows.
std::string exported_name_starting_with(std::string_view start, const void* neighbour);

}  // namespace ds_jit::platform
