// Presents chosen files to an unmodified Clang, through a virtual file system overlay.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "jit/source.h"
#include "platform/temporary_folder.h"

namespace ds_jit::jit {

// Files and folders on disk, by the absolute names under which Clang sees them.
using Mounts = std::map<std::string, std::filesystem::path>;

// Among the files of ds-jit-clang, the overlay that adds the mounts.
inline constexpr const char* kMountsFile = "/ds_jit/mounts.json";

std::string describe_overlay(const Mounts& mounts);

// Clang sees these files under kRoot, the mounts, and nothing else. On disk the files are numbered
// ones in a temporary folder, so that no name from the user becomes a real path.
class FileOverlay {
 public:
  static constexpr const char* kRoot = "/kernel";

  // Throws std::system_error.
  FileOverlay(const Files& files, Mounts mounts);

  // The file to pass to -ivfsoverlay.
  [[nodiscard]] const std::filesystem::path& description() const { return description_; }

 private:
  platform::TemporaryFolder folder_;
  std::filesystem::path description_;
};

}  // namespace ds_jit::jit
