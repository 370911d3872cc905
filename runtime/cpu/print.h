// Carries out a CPU kernel's printf.
#pragma once

#include <ds_jit/detail/printed.h>

namespace ds_jit::runtime::cpu {

// Writes to standard output, and returns the number of bytes. If the format does not fit the
// values, it logs a warning and returns -1.
int print(const char* format, const detail::Printed* values, int count);

}  // namespace ds_jit::runtime::cpu
