#include "jit/nvrtc_tree.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::jit {

bool NvrtcTree::is_needed_for(const Source& source) {
  return std::ranges::any_of(source.headers, [](const auto& file) {
    return file.first.starts_with(kTreeFolder) && std::ranges::count(file.first, '/') > 1;
  });
}

NvrtcTree::NvrtcTree(const Job& job, const std::vector<TreeOption>& options,
                     const std::vector<std::filesystem::path>& cuda_folders) try {
  std::filesystem::permissions(root_.path(), std::filesystem::perms::owner_all);
  const Files& headers = job.source.headers;
  for (const auto& [name, text] : headers) {
    // One of ds_jit's, such as math.h, would hide the author's file of that name.
    const std::string ending = "/" + name;
    const auto is_hidden = [&](const auto& other) {
      return other.first.starts_with(kTreeFolder) && other.first.ends_with(ending);
    };
    if (name.starts_with(kTreeFolder) ||
        (!contains(name, "/") && std::ranges::any_of(headers, is_hidden))) {
      write(name, text);
    } else {
      in_memory.emplace(name, text);
    }
  }

  source_folder = root_.path() / kMainFolder;
  std::vector<std::filesystem::path> last;
  for (const auto& [flag, folder] : options) {
    if (flag == kSourceFolderOption) {
      source_folder = root_.path() / path_from_utf8(folder);
    } else {
      (flag == kFolderOption ? folders : last).push_back(root_.path() / path_from_utf8(folder));
    }
  }
  folders.push_back(root_.path());
  folders.insert(folders.end(), cuda_folders.begin(), cuda_folders.end());
  folders.insert(folders.end(), last.begin(), last.end());
} catch (const std::system_error& error) {
  fail<UnavailableError>(
      "NVRTC needs a temporary directory for the headers ({}); set TMPDIR or TMP to one",
      error.what());
}

void NvrtcTree::write(const std::string& name, std::string_view text) const {
  // Windows takes a backslash for a slash, so it needs no file that stands for such a name.
  if (std::filesystem::path::preferred_separator == '\\' && contains(name, "\\")) return;
  const auto path = platform::reachable(root_.path() / path_from_utf8(name));
  std::filesystem::create_directories(path.parent_path());
  if (platform::file_info(path)) return;  // There, too, the letter case does not matter.
  platform::write_new_file(path, text, std::nullopt, platform::Durability::kBuffered);
}

}  // namespace ds_jit::jit
