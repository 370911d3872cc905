// Creates the Clang and NVRTC compilers from the paths that an Installation gives.
#pragma once

#include "jit/clang.h"
#include "jit/nvrtc.h"
#include "runtime/loader/installation.h"
#include "runtime/loader/settings.h"

namespace ds_jit::runtime {

// The C and C++ libraries that the wheel carries.
inline std::filesystem::path library_folder_of(const Installation& installation) {
  return installation.nvrtc_executable().replace_filename("_library");
}

inline jit::Clang clang_of(const Installation& installation, jit::CheckInterrupt check_interrupt) {
  return jit::Clang({installation.clang_executable(), std::move(check_interrupt)},
                    library_folder_of(installation));
}

inline jit::Clang clang_of(const Installation& installation) {
  return clang_of(installation, [&] { installation.check_interrupt(); });
}

inline jit::Nvrtc::Setup nvrtc_setup_of(const Installation& installation) {
  return {.process = {installation.nvrtc_executable(), [&] { installation.check_interrupt(); }},
          .header_folders = [&](int major) { return installation.cuda_header_folders(major); }};
}

// `wanted` is as for jit::choose_nvrtc.
template <class... Wanted>
jit::NvrtcChoice nvrtc_of(const Installation& installation, const Wanted&... wanted) {
  return jit::choose_nvrtc(nvrtc_libraries(installation), nvrtc_setup_of(installation), wanted...);
}

}  // namespace ds_jit::runtime
