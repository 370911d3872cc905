// Runs Clang and ptxas for one part of an extension.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "extension/compile/environment.h"
#include "jit/clang.h"

namespace ds_jit::extension {

using Options = std::vector<std::string>;

// Where Clang sees libdevice, the bitcode of CUDA's mathematical functions.
inline constexpr const char* kLibdevice = "/cuda/libdevice.bc";

// Everything that runs a program throws CompileError with only that program's diagnostics.
class Tools {
 public:
  Tools(const Environment& environment, const jit::CheckInterrupt& check_interrupt);

  // Lets Clang see one more folder of the disk, at `place`.
  void mount(const std::string& place, const std::filesystem::path& folder) {
    mounts_[place] = folder;
  }

  // Throws UnavailableError if NVIDIA's wheels are missing.
  void require_cuda() const;

  // Clang sees `files`, the C and C++ libraries, the headers of extensions and CUDA's.
  [[nodiscard]] std::string clang(Options options, jit::Files files, std::string main,
                                  std::string_view main_name = "ds_jit_main") const;
  // Likewise, but a failure is only in the result.
  [[nodiscard]] platform::ProcessResult try_clang(Options options, jit::Files files,
                                                  std::string main,
                                                  std::string_view main_name) const;
  [[nodiscard]] std::string path_of(std::string_view file) const;  // For one of those `files`.
  [[nodiscard]] Options system_folders() const;

  // It changes when any of those headers is replaced.
  [[nodiscard]] std::string stamp_of_headers() const;

  [[nodiscard]] std::string ptxas(Options options, std::string_view ptx) const;

  // Something that only serves another compile, from a cache or else from `make`. No pack needs it.
  [[nodiscard]] cache::Entry intermediate(const jit::Job& job, const jit::Target& target,
                                          const std::function<jit::Binary()>& make) const;
  [[nodiscard]] bool keeps_intermediates() const;

 private:
  const Environment& environment_;
  jit::CheckInterrupt check_interrupt_;
  CudaFiles cuda_;
  jit::Clang clang_;
  jit::Mounts mounts_ = clang_.library();
};

// The hash of all that ds_jit adds to an extension's binaries: its headers, and this folder's code.
const std::string& library_digest(const Environment& environment);

// The key under which a cache keeps the job.
std::string key_of(const Environment& environment, const jit::Job& job);

// Makes one step of an extension's build into a compiler for the loader. `name` and `target_for`
// say what the cache files its result under.
struct Step {
  std::function<std::string(const Environment&)> name;
  std::function<jit::Target(const jit::Machine&)> target_for;
  std::function<jit::Binary(const Tools&, const jit::Target&)> run;
};
jit::ChooseCompiler compiler_of(const Environment& environment, Step step);

}  // namespace ds_jit::extension
