// Turns the mangled names of an extension's symbols back into C++.
#pragma once

#include <string>

namespace ds_jit::runtime::extension {

// "ns::scale<float>(float*, int)", with no result type, and as the source itself would write it.
std::string source_name_of(const std::string& mangled);

}  // namespace ds_jit::runtime::extension
