// A new folder among the system's temporary files, for a program that reads only from disk.
#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

#include "platform/files.h"

namespace ds_jit::platform {

// Everything here throws std::system_error.
class TemporaryFolder {
 public:
  TemporaryFolder() { std::filesystem::create_directory(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Returns the new file's path.
  [[nodiscard]] std::filesystem::path write(std::string_view name, std::string_view bytes) const {
    write_new_file(path_ / name, bytes, std::nullopt, Durability::kBuffered);
    return path_ / name;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("ds_jit-" + unique_name());
};

}  // namespace ds_jit::platform
