// Compiles a CPU kernel of torch.compile, against the installed torch's own headers.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "extension/compile/tools.h"

namespace ds_jit::extension {

inline constexpr const char* kInductorEntry = "ds_jit_run_kernel";

struct InstalledTorch {
  std::filesystem::path folder;
  // It stands for the headers in a key, so that any machine can use the result.
  std::string identity;
  bool exports_sleef = false;
};

// `text` defines `kernel`. The options are those of an extension's source.
jit::Job inductor_job(const Environment& environment, InstalledTorch torch, std::string text,
                      Options options);

// For a job that a cache has recorded. Nullopt if it is no kernel of Inductor.
std::optional<std::string> torch_identity_of(const jit::Job& job);

}  // namespace ds_jit::extension
