// nvcc takes `f<Traits::Type>(x)` without `typename`, and FlashAttention relies on that. Only an
// instance of the template shows whether such a name is a type, so Clang must say where it is one.
#pragma once

#include <string>
#include <string_view>

namespace ds_jit::extension {

// Adds the keyword wherever Clang's `errors` miss it in `text`, and says whether there was any such
// place. The text names itself with #line.
bool add_missing_typename(std::string& text, std::string_view errors);

}  // namespace ds_jit::extension
