// Copies the headers that a source may include into a tree of files in memory, in which a compiler
// then finds what it would have found on disk. No compiler reads the author's folders.
//
// Each folder that is searched becomes included/N. Below that, files have only the names that
// includes spell, so the tree says nothing of this machine. Where `..` leaves such a folder, it is
// included/N/_. A file with several names is at the first, and the others include that.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/include_scan.h"
#include "jit/source.h"

namespace ds_jit::jit {

struct HeaderSearch {
  std::optional<std::filesystem::path> beside;  // The source's folder.
  std::vector<std::filesystem::path> folders;
  std::map<std::string, std::filesystem::path> files;  // By the names that the source gives them.
  size_t max_bytes = kMaxSourceBytes;

  // Gives the text to compile for a file that is not plain ASCII, or that cannot be read.
  std::function<std::string(const std::filesystem::path&)> vet;
};

// A name in quotes is looked for beside the including file, then any name among the source's own
// headers, which also replace the files beside the source, and then in the folders. As on Windows,
// the letter case may be wrong and a slash may be a backslash, but only if nothing else answers.
class HeaderTree {
 public:
  // For each file, by its path, the file that each of its includes finds. The source's path is
  // empty, and that of one of its own headers is the name.
  using Inclusions = std::map<std::filesystem::path, std::map<std::string, std::filesystem::path>>;

  // This and `add` throw ValueError for an invalid source, and beyond the limit.
  HeaderTree(Source source, HeaderSearch search);

  // Adds what the names find from any folder, and says whether that was anything new.
  bool add(const std::vector<HeaderName>& names);

  [[nodiscard]] bool has_files() const { return has_files_; }
  [[nodiscard]] bool has_computed_names() const { return has_computed_names_; }
  [[nodiscard]] const Inclusions& inclusions() const { return inclusions_; }

  // With the tree as its headers. There is none if its own headers answer by their names alone.
  [[nodiscard]] Source source() const;

 private:
  struct Folder {
    std::filesystem::path path;                     // Without links.
    std::multimap<std::string, std::string> names;  // By their lower case.
    std::map<std::string, Folder*> known_subfolders;
    std::map<std::string, std::filesystem::path> known_files;  // Empty for what is no file.
  };
  struct Place {
    size_t root;
    std::string path;  // It may start with `..`.
    auto operator<=>(const Place&) const = default;
  };
  // A folder or a file of the tree, and the folder on disk in which its neighbours are.
  struct Spot {
    Place place;
    Folder* disk = nullptr;
  };
  struct File {
    std::filesystem::path identity;  // As in Inclusions.
    std::string text;
    std::optional<Place> original;
  };

  Folder* folder_at(const std::filesystem::path& path);
  Spot new_root(std::string_view option, Folder* disk);

  void scan(std::string_view text, const std::filesystem::path& identity, const Spot& folder);
  void follow_everything();
  std::optional<Place> find(const HeaderName& name, const Spot& beside, bool in_every_folder);
  std::optional<Place> find_absolute(const std::filesystem::path& path);
  std::optional<Place> find_in(const Spot& folder, const std::string& name, bool is_exact);
  Place keep_route(const Place& folder, std::string_view name);
  void put(const Spot& file, const std::filesystem::path& identity);
  std::string text_of(const std::filesystem::path& identity);

  Source source_;
  HeaderSearch search_;
  std::map<std::filesystem::path, Folder> disk_;
  std::vector<std::string_view> root_options_;
  std::vector<Spot> search_path_;
  size_t bytes_ = 0;
  bool has_files_ = false;
  bool has_computed_names_ = false;

  std::map<Place, File> files_;
  std::map<std::filesystem::path, Place> originals_;  // By identity.
  std::map<std::string, Place> outside_;              // The names that lead into the tree.
  Inclusions inclusions_;

  std::deque<Spot> unscanned_;
  std::map<Place, Folder*> including_folders_;
  std::set<HeaderName> anywhere_;
  std::set<HeaderName> in_macros_;
};

}  // namespace ds_jit::jit
