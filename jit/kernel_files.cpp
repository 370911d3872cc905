#include "jit/kernel_files.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

constexpr const char* kIncludeFolder = "kernels_src/include/";

using namespace std::string_view_literals;  // Counting the bytes would take the compiler too long.
using EmbeddedFile = std::pair<std::string_view, std::string_view>;  // Its path and its text.
constexpr std::initializer_list<EmbeddedFile> kFiles = {
#include "kernel_files.inc"
};

// Those in `folder`, named from there on.
Files files_in(std::string_view folder) {
  Files files;
  for (const auto& [path, text] : kFiles) {
    if (path.starts_with(folder)) files.emplace(path.substr(folder.size()), text);
  }
  return files;
}

Files standard_headers(Backend backend) {
  Files files = files_in("kernels_src/include/standard/");
  std::string numeric_limits = std::move(files.extract("numeric_limits.h").mapped());
  files["stdio.h"] = "";  // Every program has printf.
  if (backend == Backend::kCuda) {
    // NVRTC has built in what kernels use of these.
    for (const char* name : {"assert.h", "stdlib.h", "string.h"}) files[name] = "";
  }
  for (const auto& [name, text] : Files(files)) {
    files["c" + name.substr(0, name.size() - 2)] = format_text("#include <{}>\n", name);
  }
  files["limits"] = std::move(numeric_limits);
  if (backend == Backend::kCuda) {
    // And of these, whose real text is for the host.
    for (const char* name : {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h"}) {
      files[name] = "#include <stddef.h>\n#include <stdint.h>\n#include <math.h>\n";
    }
  }
  return files;
}

std::optional<std::string_view> embedded_file(std::string_view path) {
  const auto* found = std::ranges::find(kFiles, path, &EmbeddedFile::first);
  return found == kFiles.end() ? std::nullopt : std::optional(found->second);
}

// Our own files name each header in full at the start of a line, so this needs no preprocessor.
void add_included(std::string_view text, Backend backend, Files& headers) {
  constexpr std::string_view kDirective = "#include ";
  for (size_t at = 0; (at = text.find(kDirective, at)) != std::string_view::npos;) {
    const bool starts_line = at == 0 || text[at - 1] == '\n';
    at += kDirective.size() + 1;
    const std::string name(text.substr(at, text.find_first_of(">\"", at) - at));
    if (!starts_line || headers.contains(name)) continue;
    const auto own = embedded_file(name.starts_with("ds_jit/") ? kIncludeFolder + name : name);
    const std::string& header = headers[name] = own ? *own : standard_headers(backend).at(name);
    add_included(header, backend, headers);
  }
}

}  // namespace

Files provided_headers(Backend backend) {
  Files files = files_in(kIncludeFolder);
  std::erase_if(files, [](const auto& file) { return !file.first.starts_with("ds_jit/"); });
  files.merge(standard_headers(backend));
  return files;
}

Source shipped_source(std::string_view path, Backend backend) {
  Source source{.name = std::string(path.substr(path.rfind('/') + 1)),
                .text = std::string(embedded_file(path).value()),
                .has_all_headers = true};
  // A GPU kernel is plain CUDA, and needs only to be described. A CPU kernel is portable.
  const char* prologue = backend == Backend::kCuda ? kSignatureHeader : kEntryHeader;
  add_included(format_text("#include <{}>\n{}", prologue, source.text), backend, source.headers);
  return source;
}

}  // namespace ds_jit::jit
