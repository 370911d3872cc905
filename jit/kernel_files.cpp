#include "jit/kernel_files.h"

#include <format>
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

Files standard_headers(Backend backend) {
  Files files = files_in("standard");
  if (backend == Backend::kCuda) {
    // NVRTC has built in what kernels use of these.
    for (const char* name : {"assert.h", "stdio.h", "stdlib.h", "string.h"}) files[name] = "";
  }
  for (const auto& [name, text] : Files(files)) {
    files["c" + name.substr(0, name.size() - 2)] = std::format("#include <{}>\n", name);
  }
  if (backend == Backend::kCuda) {
    // And of these, whose real text is for the host.
    for (const char* name : {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h"}) {
      files[name] = "#include <stddef.h>\n#include <stdint.h>\n#include <math.h>\n";
    }
  }
  return files;
}

Source shipped_source(std::string_view folder, const std::string& file) {
  Files files = files_in(folder);
  std::string text = files.at(file);
  std::erase_if(files, [](const auto& named) { return !named.first.ends_with(".h"); });
  for (auto& [name, header] : files_in("gpu")) files.emplace("gpu/" + name, std::move(header));
  return {.name = file, .text = std::move(text), .headers = std::move(files)};
}

}  // namespace ds_jit::jit
