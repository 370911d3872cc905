// ds-jit-nvrtc: an NVRTC library as a filter.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "base/text.h"
#include "jit/compiler_process.h"
#include "jit/nvrtc_executable/protocol.h"
#include "jit/nvrtc_library.h"

namespace ds_jit::jit {
namespace {

namespace fs = std::filesystem;

// As relative paths: on Windows, NVRTC could not open one with a non-ASCII user name in it.
void search_for_headers(const std::vector<std::string>& folders,
                        std::vector<std::string>& options) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  std::vector<std::string> paths;
  for (const std::string& start : folders) {
    fs::current_path(path_from_utf8(start));
    paths.clear();
    for (const std::string& folder : folders) {
      paths.push_back("-I" + to_utf8(fs::proximate(path_from_utf8(folder))));
    }
    if (std::ranges::all_of(join(paths, ""), is_ascii)) break;
  }
  options.insert(options.end(), paths.begin(), paths.end());
}

Binary compile(Files files) {
  const auto take = [&](const char* name) { return std::move(files.extract(name).mapped()); };
  const NvrtcLibrary library(path_from_utf8(take(nvrtc_protocol::kLibrary)));
  const Target target = Target::from_name(take(nvrtc_protocol::kTarget)).value();
  const std::string source = take(nvrtc_protocol::kSource);
  std::vector<std::string> options = split(take(nvrtc_protocol::kOptions), "\n");
  options.push_back("--gpu-architecture=" + target.name());
  search_for_headers(split(take(nvrtc_protocol::kHeaderFolders), "\n"), options);
  const std::string path =
      to_utf8(fs::proximate(path_from_utf8(take(nvrtc_protocol::kSourcePath))));
  return library.compile(source, files, options, target.kind, path);
}

}  // namespace
}  // namespace ds_jit::jit

int main() {
  using namespace ds_jit;
  try {
    platform::become_child();
    std::ios::sync_with_stdio(false);
    std::ostringstream input;
    input << std::cin.rdbuf();
    std::cout << jit::nvrtc_protocol::encode(jit::compile(jit::unpack_files(input.view())))
              << std::flush;
  } catch (const std::exception& error) {
    std::cerr << error.what();
    std::_Exit(1);
  }
  std::_Exit(0);  // Tearing the compiler down would only cost time.
}
