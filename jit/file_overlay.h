// Presents in-memory files to an unmodified Clang, through a virtual file system overlay.
#pragma once

#include <filesystem>

#include "jit/source.h"

namespace ds_jit::jit {

// Clang sees these files under kRoot, and no others. On disk they are numbered files in a temporary
// folder, so that no name from the user becomes a real path.
class FileOverlay {
 public:
  static constexpr const char* kRoot = "/kernel";

  explicit FileOverlay(const Files& files);  // Throws std::system_error.

  // The file to pass to -ivfsoverlay.
  [[nodiscard]] std::filesystem::path description() const { return folder_.path / "overlay.json"; }

 private:
  struct Folder {
    Folder();
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    std::filesystem::path path;
  };

  Folder folder_;
};

}  // namespace ds_jit::jit
