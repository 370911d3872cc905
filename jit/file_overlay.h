#pragma once

#include <filesystem>

#include "jit/source.h"

namespace ds_jit::jit {

// Shows a stock Clang these files under kRoot, and no others. On disk they are numbered, in a
// temporary folder, so that no name of the user's becomes a real path.
class FileOverlay {
 public:
  static constexpr const char* kRoot = "/kernel";

  explicit FileOverlay(const Files& files);  // Throws std::system_error.

  // For -ivfsoverlay.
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
