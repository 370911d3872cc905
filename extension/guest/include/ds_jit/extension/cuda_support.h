// What the support library does for a bridge to CUDA. An error is thrown as a Python exception.
#pragma once

#include <extension/abi.h>

namespace ds_jit::extension {

void find(const char* name, abi::CudaFunction& function);

// The address by which CUDA's runtime knows a kernel or a variable on the current GPU.
const void* translated(const void* address);

[[noreturn]] void refuse_on_windows(const char* what);

// A launch with <<<>>> returns nothing. If it fails and the source never asks for the error, no
// later check of torch's would see it, since torch has a runtime of its own. So it is raised when
// the extension's function returns.
bool follows_chevrons();  // Once, for the launch that is about to be made.
void note_unread_launch_error(int status);
void forget_launch_error();
void raise_unread_launch_error();

}  // namespace ds_jit::extension
