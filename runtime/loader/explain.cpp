#include "runtime/loader/explain.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "cache/inventory.h"
#include "runtime/loader/request.h"

namespace ds_jit::runtime {
namespace {

constexpr size_t kMaxFilesRead = 2000;
constexpr size_t kMaxQuoted = 80;

using Fields = std::map<std::string, std::string>;

Fields fields_of(const cache::Request& request) {
  Fields fields;
  for (const auto& [tag, value] : request) fields[tag] = value;
  return fields;
}

std::string_view field(const cache::Request& request, std::string_view wanted) {
  for (const auto& [tag, value] : request) {
    if (tag == wanted) return value;
  }
  return "";
}

std::string describe_change(const std::string& tag, std::string_view wanted,
                            std::string_view cached) {
  if (tag == "options") {
    const auto only_in = [](std::string_view these, std::string_view those) {
      auto options = split(these, "\n");
      const auto others = split(those, "\n");
      std::erase_if(options, [&](auto& option) { return std::ranges::count(others, option) > 0; });
      return join(options, " ");
    };
    return format_text("options has '{}', not '{}'", only_in(wanted, cached),
                       only_in(cached, wanted));
  }
  // A header from the disk is stored under a number, and its first line has its name.
  constexpr std::string_view kNaming = "#line 1 \"";
  const std::string_view head = wanted.substr(0, wanted.find('\n') + 1);
  if (tag.starts_with("header included/") && head.starts_with(kNaming) &&
      cached.starts_with(head)) {
    const std::string_view name = head.substr(kNaming.size(), head.rfind('"') - kNaming.size());
    return describe_change(format_text("header {}", name), wanted.substr(head.size()),
                           cached.substr(head.size()));
  }
  const auto is_short = [](std::string_view text) {
    return text.size() <= kMaxQuoted && text.find('\n') == std::string_view::npos;
  };
  if (is_short(wanted) && is_short(cached)) {
    return format_text("{} is '{}', not '{}'", tag, wanted, cached);
  }
  const auto first_change = std::ranges::mismatch(wanted, cached).in1;
  return format_text("{} differs from line {}", tag,
                     1 + std::count(wanted.begin(), first_change, '\n'));
}

// Packs first, then singles from the most recently used.
std::vector<cache::File> files_to_read(const cache::Layers& layers) {
  std::vector<cache::File> files;
  for (const auto& layer : layers.all()) {
    std::ranges::move(cache::files_of(layer), std::back_inserter(files));
  }
  std::ranges::stable_sort(files, std::greater(), [](const cache::File& file) {
    return std::pair(!file.single, file.info.last_used);
  });
  files.resize(std::min(files.size(), kMaxFilesRead));
  return files;
}

std::string describe_machine(const jit::Machine& machine) {
  const bool has_driver =
      machine.target.backend() == jit::Backend::kCuda && machine.driver != jit::CudaVersion::any();
  return machine.target.name() +
         (has_driver ? format_text(" under a CUDA {} driver", machine.driver.text()) : "");
}

}  // namespace

std::vector<std::string> differences(const cache::Request& wanted, const cache::Request& cached) {
  Fields others = fields_of(cached);
  std::vector<std::string> phrases;
  bool glue_follows = false;
  for (const auto& [tag, value] : wanted) {
    const auto other = others.extract(tag);
    if (!other) {
      phrases.push_back(tag + " is new");
    } else if (other.mapped() != value && !(tag == "glue" && glue_follows)) {
      phrases.push_back(describe_change(tag, value, other.mapped()));
      glue_follows = glue_follows || tag == "kernel" || tag == "backend";
    }
  }
  for (const auto& [tag, value] : others) phrases.push_back(tag + " is gone");
  return phrases;
}

const std::map<std::string, cache::Request>& MissExplainer::cached_requests() {
  if (requests_) return *requests_;
  auto& requests = requests_.emplace();
  for (const cache::File& file : files_to_read(layers_)) {
    for (auto& [request, entry] : cache::contents_of(file).records) {
      requests.try_emplace(entry.artifact.request_key, std::move(request));
    }
  }
  return requests;
}

const cache::Request* MissExplainer::nearest_to(const cache::Request& request) {
  const cache::Request* nearest = nullptr;
  size_t fewest = std::numeric_limits<size_t>::max();
  for (const auto& each : cached_requests()) {
    const cache::Request& cached = each.second;
    const auto same = [&](const char* tag) { return field(cached, tag) == field(request, tag); };
    if (cached == request || !(same("kernel") || same("source"))) continue;
    // Another kernel of the same source is the less telling neighbour.
    const size_t count = (2 * differences(request, cached).size()) + !same("kernel");
    if (count < fewest) {
      fewest = count;
      nearest = &cached;
    }
  }
  return nearest;
}

std::string MissExplainer::explain(const cache::Request& request, const jit::Machine& machine) {
  std::set<std::string> held;
  for (const auto& [artifact, file, in_pack] :
       cache::Cache(layers_).candidates(cache::key_of(request))) {
    const cache::File stored{.path = file,
                             .single = in_pack ? std::nullopt : std::optional(artifact)};
    if (!distance_of(artifact, machine)) {
      held.insert(format_text("{} ({})", artifact.target, artifact.compiler));
    } else if (const auto problem = cache::contents_of(stored).problem; !problem.empty()) {
      return format_text("It is in {}, but {}.", to_utf8(file), problem);
    } else {
      held.insert(format_text("{} ({}, {})", artifact.target, artifact.compiler,
                              in_pack ? "in a pack" : "not in a pack"));
    }
  }
  if (!held.empty()) {
    return format_text("The target differs: it is cached for {}, and this is {}.", join(held, ", "),
                       describe_machine(machine));
  }
  if (const cache::Request* nearest = nearest_to(request)) {
    return format_text("Compared with the nearest entry, {:.8}: {}.", cache::key_of(*nearest),
                       join(differences(request, *nearest), "; "));
  }
  const std::string searched = join(layers_.all(), ", ", to_utf8);
  return format_text("Nothing like it is in {}.", searched.empty() ? "any cache" : searched);
}

}  // namespace ds_jit::runtime
