#include "jit/header_tree.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "platform/files.h"

namespace ds_jit::jit {
namespace {

namespace fs = std::filesystem;

// The roots that every tree has. The -I folders follow, and then those of absolute names.
enum : std::uint8_t { kSourceRoot, kOwnHeadersRoot, kMisspelledRoot };

std::string normal(std::string_view folder, std::string_view name) {
  std::vector<std::string> parts = split(folder, "/");
  for (std::string& part : split(name, "/")) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (part != ".") {
      parts.push_back(std::move(part));
    }
  }
  return join(parts, "/");
}

// So that a checkout on Windows has the same key.
std::string with_unix_lines(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (!contains(text, "\r")) return text;
  size_t size = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[size++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(size);
  return text;
}

bool is_plain(std::string_view text) {
  unsigned char bits = 0;
  for (const unsigned char byte : text) bits |= byte | static_cast<unsigned char>(byte - 1);
  for (size_t at = 0; (at = text.find('\\', at)) != std::string_view::npos;) {
    const size_t next = text.find_first_not_of(" \t\f\v", ++at);
    if (next >= text.size() - 1 || (next > at && text[next] == '\n')) return false;
  }
  return bits < 0x80;
}

}  // namespace

HeaderTree::HeaderTree(Source source, HeaderSearch search)
    : source_(std::move(source)), search_(std::move(search)), bytes_(source_.text.size()) {
  validate(source_, search_.max_bytes);
  const Spot beside =
      new_root(kSourceFolderOption, search_.beside ? folder_at(*search_.beside) : nullptr);
  search_path_.push_back(new_root(kFolderOption, nullptr));
  new_root(kLastFolderOption, nullptr);
  for (const fs::path& path : search_.folders) {
    Folder* const folder = folder_at(path);
    if (std::ranges::count(search_path_, folder, &Spot::disk) > 0) continue;
    search_path_.push_back(new_root(kFolderOption, folder));
  }
  for (const auto& [name, text] : source_.headers) find_in(search_path_.front(), name, true);
  for (const auto& [name, path] : search_.files) {
    if (const auto place = find_absolute(path)) outside_.emplace(name, *place);
  }

  std::string macros;
  for (const auto& [name, value] : source_.defines) macros += format_text("#define _ {}\n", value);
  for (const std::string& option : source_.options) macros += format_text("#define {}\n", option);
  scan(macros + source_.text, {}, beside);
  follow_everything();
}

bool HeaderTree::add(const std::vector<HeaderName>& names) {
  const size_t before = files_.size() + outside_.size();
  anywhere_.insert(names.begin(), names.end());
  follow_everything();
  return files_.size() + outside_.size() > before;
}

HeaderTree::Folder* HeaderTree::folder_at(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path.empty() ? "." : path, error);
  const auto [known, is_new] = disk_.try_emplace(error ? platform::reachable(path) : real);
  Folder& folder = known->second;
  if (!is_new) return &folder;
  folder.path = known->first;
  for (const std::string& name : platform::list_directory(folder.path)) {
    folder.names.emplace(lowercase(name), name);
  }
  return &folder;
}

HeaderTree::Spot HeaderTree::new_root(std::string_view option, Folder* disk) {
  root_options_.push_back(option);
  return {{root_options_.size() - 1, ""}, disk};
}

void HeaderTree::scan(std::string_view text, const fs::path& identity, const Spot& folder) {
  const Mentions mentions = mentions_in(text);
  including_folders_.emplace(folder.place, folder.disk);
  anywhere_.insert(mentions.anywhere.begin(), mentions.anywhere.end());
  in_macros_.insert(mentions.in_macros.begin(), mentions.in_macros.end());
  has_computed_names_ |= mentions.has_computed_names;
  auto& found = inclusions_[identity];
  for (const HeaderName& name : mentions.included) {
    if (const auto place = find(name, folder, false)) {
      found[name.spelling] = files_.at(*place).identity;
    }
  }
}

void HeaderTree::follow_everything() {
  do {
    for (; !unscanned_.empty(); unscanned_.pop_front()) {
      const auto& [place, disk] = unscanned_.front();
      const File& file = files_.at(place);
      scan(file.text, file.identity, {{place.root, normal(place.path, "..")}, disk});
    }
    // A compiler computes only the names for its own target.
    if (has_computed_names_) anywhere_.merge(in_macros_);
    for (const HeaderName& name : anywhere_) {
      for (const auto& [place, disk] : including_folders_) {
        find(name, {place, disk}, true);
        if (!name.is_quoted()) break;
      }
    }
  } while (!unscanned_.empty());
}

std::optional<HeaderTree::Place> HeaderTree::find(const HeaderName& name, const Spot& beside,
                                                  bool in_every_folder) {
  const std::string path = name.path();
  if (path.starts_with("ds_jit/")) return std::nullopt;
  if (outside_.contains(path)) return outside_.at(path);
  if (path.starts_with('/') || (path.find(':') == 1 && path_from_utf8(path).is_absolute())) {
    auto place = find_absolute(path_from_utf8(path));
    if (place) outside_.emplace(path, *place);
    return place;
  }
  const auto search = [&](bool is_exact) {
    auto first = name.is_quoted() ? find_in(beside, path, is_exact) : std::nullopt;
    for (const Spot& folder : search_path_) {
      if (first && !in_every_folder) break;
      auto place = find_in(folder, path, is_exact);
      if (!first) first = std::move(place);
    }
    return first;
  };
  // <version> does not mean a project's VERSION.
  if (auto place = search(true); place || !contains(path, ".")) return place;
  auto place = search(false);
  if (place) put({keep_route({kMisspelledRoot, ""}, path)}, files_.at(*place).identity);
  return place;
}

std::optional<HeaderTree::Place> HeaderTree::find_absolute(const fs::path& path) {
  const Spot root = new_root("", folder_at(path.parent_path()));
  const auto place = find_in(root, to_utf8(path.filename()), true);
  return place ? place : find_in(root, to_utf8(path.filename()), false);
}

// By listings, so that Windows gives the same tree as Linux.
std::optional<HeaderTree::Place> HeaderTree::find_in(const Spot& folder, const std::string& name,
                                                     bool is_exact) {
  if (folder.place.root <= kOwnHeadersRoot && !source_.headers.empty()) {
    if (const std::string own = normal(folder.place.path, name); source_.headers.contains(own)) {
      has_files_ |= own != name;
      Place place = keep_route(folder.place, name);
      put({place}, path_from_utf8(own));
      return place;
    }
  }
  std::vector<std::string> parts = split(name, is_exact ? "/" : "/\\");
  Folder* disk = folder.disk;
  if (disk == nullptr || parts.empty()) return std::nullopt;
  for (std::string& part : parts) {
    const auto [first, last] = disk->names.equal_range(lowercase(part));
    const bool is_listed = std::any_of(first, last, [&](auto& is) { return is.second == part; });
    if (!is_listed && !disk->names.empty() && part != "." && part != "..") {
      if (is_exact || first == last) return std::nullopt;
      part = first->second;
    }
    if (&part == &parts.back()) break;
    Folder*& next = disk->known_subfolders[part];
    disk = next = next != nullptr ? next : folder_at(disk->path / path_from_utf8(part));
  }
  const auto [known, is_new] = disk->known_files.try_emplace(parts.back());
  if (is_new) {
    std::error_code error;
    const fs::path path = disk->path / path_from_utf8(parts.back());
    const bool is_link = fs::is_symlink(path, error);
    const auto info = platform::file_info(platform::reachable(path));
    if (info && info->is_file) known->second = is_link ? fs::canonical(path, error) : path;
  }
  if (known->second.empty()) return std::nullopt;
  has_files_ = true;
  Place place = keep_route(folder.place, join(parts, "/"));
  put({place, disk}, known->second);
  return place;
}

// A folder that `..` leaves must exist, so it gets an empty file.
HeaderTree::Place HeaderTree::keep_route(const Place& folder, std::string_view name) {
  for (size_t at = 0; (at = name.find("../", at)) != std::string_view::npos; ++at) {
    if (at > 0 && name[at - 1] != '/') continue;
    files_.try_emplace({folder.root, normal(normal(folder.path, name.substr(0, at)), ".keep")});
  }
  return {folder.root, normal(folder.path, name)};
}

void HeaderTree::put(const Spot& file, const fs::path& identity) {
  const auto [entry, is_new] = files_.try_emplace(file.place, identity);
  File& added = entry->second;
  if (!is_new) {
    if (added.identity == identity) return;
    added.original.reset();
    added.text =
        "#error includes mean different files by this name; correct its letter case, or avoid "
        "`..` after a link to a folder\n";
    return;
  }
  // #include_next goes on from the folder in which its own file was found.
  const auto [original, is_first] = originals_.try_emplace(identity, file.place);
  if (is_first || (file.place.root != kMisspelledRoot &&
                   contains(files_.at(original->second).text, "include_next"))) {
    added.text = text_of(identity);
    unscanned_.push_back(file);
  } else {
    added.original = original->second;
  }
}

std::string HeaderTree::text_of(const fs::path& identity) {
  const auto own = source_.headers.find(to_utf8(identity));
  if (own != source_.headers.end()) {
    check_size(bytes_ += own->second.size(), search_.max_bytes);
    return own->second;
  }
  const fs::path path = platform::reachable(identity);
  const size_t size = platform::file_info(path).value_or(platform::FileInfo{}).size;
  check_size(bytes_ += size, search_.max_bytes);
  std::string text = with_unix_lines(platform::read_file(path).value_or(""));
  return !text.empty() && is_plain(text) ? std::move(text) : search_.vet(identity);
}

Source HeaderTree::source() const {
  Source result = source_;
  if (!has_files_) return result;
  std::map<size_t, size_t> depths;  // Of the roots that have files.
  for (const auto& [place, file] : files_) {
    const size_t ups = std::ranges::count(split(place.path, "/"), "..");
    depths[place.root] = std::max(depths[place.root], ups);
  }
  std::map<size_t, std::string> folders;
  for (const auto [root, depth] : depths) {
    std::string folder = format_text("{}{}", kTreeFolder, folders.size());
    for (size_t level = 0; level < depth; ++level) folder += "/_";
    const std::string_view option = root_options_[root];
    if (!option.empty()) result.options.push_back(format_text("{}{}", option, folder));
    folders[root] = std::move(folder);
  }
  const auto name_of = [&](const Place& place) { return normal(folders[place.root], place.path); };
  const auto leading_to = [&](const Place& place) {
    return format_text("#include <{}>\n", name_of(place));
  };
  result.headers.clear();
  for (const auto& [name, place] : outside_) result.headers[name] = leading_to(place);
  for (const auto& [place, file] : files_) {
    result.headers[name_of(place)] =
        file.original ? leading_to(*file.original)
                      : format_text("#line 1 {}\n", string_literal(place.path)).append(file.text);
  }
  return result;
}

}  // namespace ds_jit::jit
