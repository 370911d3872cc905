// The only edits that are made to a CUDA source. Each is of something that projects write for nvcc,
// and that no flag or header can make Clang accept:
//
//   - A launch that Visual Studio has formatted as `<< <a, b >> >`.
//   - A register such as %laneid in an asm statement with operands, where Clang needs %%laneid.
//   - A `#pragma unroll` before something that is plainly no loop, which nvcc ignores.
//   - A call such as `tile.load<N>(i)` without `template`, where the object's type is dependent.
//   - __NVCC__ in a file that has code for Clang's CUDA mode too. Such a file does not see it.
#pragma once

#include <string>

namespace ds_jit::extension {

// Every character keeps its line.
std::string in_clangs_spelling(std::string text);

// For the host's pass, in which nvcc instantiates no kernel's body. It may therefore call what is
// declared only for the GPU. That also saves most of the pass's time.
std::string with_kernels_discarded(std::string text);

}  // namespace ds_jit::extension
