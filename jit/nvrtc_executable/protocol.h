// Defines the input and output of the ds-jit-nvrtc child process. Its input is the output of
// pack_files: the program's headers, plus the entries named below. Its output is an encoded binary,
// or diagnostics.
#pragma once

#include <string>

#include "base/format.h"
#include "jit/job.h"

namespace ds_jit::jit::nvrtc_protocol {

inline constexpr const char* kLibrary = "ds_jit/library";
inline constexpr const char* kSource = "ds_jit/source";
inline constexpr const char* kSourcePath = "ds_jit/source_path";  // Where it counts as lying.
inline constexpr const char* kTarget = "ds_jit/target";
inline constexpr const char* kOptions = "ds_jit/options";               // One to a line.
inline constexpr const char* kHeaderFolders = "ds_jit/header_folders";  // Likewise.

inline std::string encode(const Binary& binary) {
  return format_text("{}\n{}\n{}", binary.symbol, binary.signature, binary.bytes);
}

inline Binary decode(const std::string& output) {
  const size_t signature = output.find('\n') + 1;
  const size_t bytes = output.find('\n', signature) + 1;
  return {.symbol = output.substr(0, signature - 1),
          .signature = output.substr(signature, bytes - signature - 1),
          .bytes = output.substr(bytes)};
}

}  // namespace ds_jit::jit::nvrtc_protocol
