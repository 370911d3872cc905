#include "runtime/explain.h"

#include <algorithm>
#include <format>
#include <iterator>
#include <limits>
#include <map>
#include <set>

#include "base/text.h"
#include "cache/inventory.h"
#include "runtime/request.h"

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

std::string describe_change(const std::string& tag, std::string_view wanted,
                            std::string_view cached) {
  if (tag == "options") {
    const auto only_in = [](std::string_view these, std::string_view those) {
      auto options = split(these, "\n");
      const auto others = split(those, "\n");
      std::erase_if(options, [&](auto& option) { return std::ranges::count(others, option) > 0; });
      return join(options, " ");
    };
    return std::format("options has '{}', not '{}'", only_in(wanted, cached),
                       only_in(cached, wanted));
  }
  const auto is_short = [](std::string_view text) {
    return text.size() <= kMaxQuoted && text.find('\n') == std::string_view::npos;
  };
  if (is_short(wanted) && is_short(cached)) {
    return std::format("{} is '{}', not '{}'", tag, wanted, cached);
  }
  const auto first_change = std::ranges::mismatch(wanted, cached).in1;
  return std::format("{} differs from line {}", tag,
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
         (has_driver ? std::format(" under a CUDA {} driver", machine.driver.text()) : "");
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

std::optional<cache::Record> nearest_record(const cache::Layers& layers,
                                            const cache::Request& request) {
  Fields wanted = fields_of(request);
  std::optional<cache::Record> nearest;
  size_t fewest = std::numeric_limits<size_t>::max();
  for (const cache::File& file : files_to_read(layers)) {
    for (cache::Record& record : cache::contents_of(file).records) {
      Fields cached = fields_of(record.request);
      const auto same = [&](const char* tag) { return cached[tag] == wanted[tag]; };
      if (record.request == request || !(same("kernel") || same("source"))) continue;
      // Another kernel of the same source is the less telling neighbour.
      const size_t count = (2 * differences(request, record.request).size()) + !same("kernel");
      if (count < fewest) {
        fewest = count;
        nearest = std::move(record);
      }
    }
  }
  return nearest;
}

std::string explain_miss(const cache::Layers& layers, const cache::Request& request,
                         const jit::Machine& machine) {
  std::set<std::string> held;
  for (const auto& [artifact, file, in_pack] :
       cache::Cache(layers).candidates(cache::key_of(request))) {
    const cache::File stored{.path = file,
                             .single = in_pack ? std::nullopt : std::optional(artifact)};
    if (!distance_of(artifact, machine)) {
      held.insert(std::format("{} ({})", artifact.target, artifact.compiler));
    } else if (const auto problem = cache::contents_of(stored).problem; !problem.empty()) {
      return std::format("It is in {}, but {}.", to_utf8(file), problem);
    } else {
      held.insert(std::format("{} ({}, {})", artifact.target, artifact.compiler,
                              in_pack ? "in a pack" : "not in a pack"));
    }
  }
  if (!held.empty()) {
    return std::format("The target differs: it is cached for {}, and this is {}.", join(held, ", "),
                       describe_machine(machine));
  }
  if (const auto nearest = nearest_record(layers, request)) {
    return std::format("Against the nearest entry, {:.8}: {}.", nearest->entry.artifact.request_key,
                       join(differences(request, nearest->request), "; "));
  }
  const std::string searched = join(layers.all(), ", ", to_utf8);
  return std::format("Nothing like it is in {}.", searched.empty() ? "any cache" : searched);
}

}  // namespace ds_jit::runtime
