// Takes the place of libc++'s file of this name. That one prints paths with %ls, and so throws
// std::length_error for a letter that the C locale lacks, and gives Python no UTF-8 for the others.

#include <filesystem>

#include "base/text.h"

std::filesystem::filesystem_error::~filesystem_error() = default;

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
void std::filesystem::filesystem_error::__create_what(int paths) {
  std::string& text = __storage_->__what_;
  text = std::string("filesystem error: ") + system_error::what();
  if (paths > 0) text += " [" + ds_jit::to_utf8(path1()) + "]";
  if (paths > 1) text += " [" + ds_jit::to_utf8(path2()) + "]";
}
