// Reads the names that the compilers give to functions and variables.
#pragma once

#include <string>
#include <string_view>

namespace ds_jit::jit {

// "ns::scale<float>(float*, int)", with no result type, and as the source itself would write it.
std::string source_name_of(const std::string& mangled);

// False for the strings, tables and vtables of a compiler, and for what ds_jit's headers define.
bool is_authors(std::string_view symbol);

}  // namespace ds_jit::jit
