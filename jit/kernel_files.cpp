#include "jit/kernel_files.h"

#include <initializer_list>
#include <utility>

namespace ds_jit::jit {
namespace {

constexpr std::initializer_list<std::pair<std::string_view, std::string_view>> kFiles = {
#include "kernel_files.inc"
};

Files files_in(std::string_view folder) {
  const std::string prefix = std::string(folder) + '/';
  Files files;
  for (const auto& [path, text] : kFiles) {
    if (path.starts_with(prefix)) files.emplace(path.substr(prefix.size()), text);
  }
  return files;
}

}  // namespace

Files builtin_headers() { return files_in("include"); }

Source shipped_source(std::string_view folder, const std::string& file) {
  Files files = files_in(folder);
  std::string text = files.at(file);
  std::erase_if(files, [](const auto& named) { return !named.first.ends_with(".h"); });
  return {.name = file, .text = std::move(text), .headers = std::move(files)};
}

}  // namespace ds_jit::jit
