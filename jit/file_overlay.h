// Presents in-memory files to an unmodified Clang, through a virtual file system overlay.
#pragma once

#include <filesystem>

#include "jit/source.h"

namespace ds_jit::jit {

// Where Clang sees the folder of the C and C++ headers.
inline constexpr const char* kLibraryRoot = "/library";

// Among the files of ds-jit-clang, the overlay that adds that folder.
inline constexpr const char* kLibraryOverlayFile = "/ds_jit/library.json";

// The text of an overlay with these entries, and with the library unless that is empty.
std::string describe_overlay(std::vector<std::string> entries,
                             const std::filesystem::path& library);

// Clang sees these files under kRoot, and no others. On disk they are numbered files in a temporary
// folder, so that no name from the user becomes a real path.
class FileOverlay {
 public:
  static constexpr const char* kRoot = "/kernel";

  // Throws std::system_error.
  explicit FileOverlay(const Files& files, const std::filesystem::path& library = {});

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
