// Writes a source's tree of headers to a temporary folder. In memory, NVRTC finds a header only by
// the very name that an include spells, and before any on disk.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jit/job.h"
#include "platform/temporary_folder.h"

namespace ds_jit::jit {

class NvrtcTree {
 public:
  static bool is_needed_for(const Source& source);

  // Throws UnavailableError.
  NvrtcTree(const Job& job, const std::vector<TreeOption>& options,
            const std::vector<std::filesystem::path>& cuda_folders);

  std::filesystem::path source_folder;
  Files in_memory;
  std::vector<std::filesystem::path> folders;  // To search, with CUDA's.

 private:
  void write(const std::string& name, std::string_view text) const;

  platform::TemporaryFolder root_;
};

}  // namespace ds_jit::jit
