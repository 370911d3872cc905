#include "extension/compile/recorded.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "extension/compile/device_code.h"
#include "runtime/loader/request.h"

namespace ds_jit::extension {
namespace {

bool is_dropped(const std::string& option) {
  return option == "--restrict" || option == "--extra-device-vectorization";
}

// The first release stored ds_jit's headers with a source, and the device's options only with its
// kernels, each of which had the source again.
jit::Source migrated(jit::Source source, const JobsByKey& jobs) {
  std::erase_if(source.headers, [](const auto& file) { return file.first.starts_with("ds_jit/"); });
  const auto all = std::views::values(jobs);
  const auto kernel = std::ranges::find_if(all, [&](const jit::Job& job) {
    return job.backend == jit::Backend::kCuda && job.glue.starts_with(kUnitMark) &&
           job.source.name == source.name && job.source.text == source.text;
  });
  if (kernel == all.end()) return source;
  std::ranges::copy_if(
      (*kernel).source.options, std::back_inserter(source.options),
      [](const std::string& option) { return option.starts_with("--") && !is_dropped(option); });
  return source;
}

// The keys of the units that a module's job names.
std::vector<std::string> keys_in(const jit::Job& job) {
  std::vector<std::string> lines = split(job.glue, "\n");
  return {lines.begin() + 1,
          job.glue.starts_with(kSharedModuleMark) ? lines.end() : lines.begin() + 2};
}

}  // namespace

Recorded find_extensions(const Environment& environment,
                         const std::vector<cache::Record>& records) {
  JobsByKey jobs;
  for (const cache::Record& record : records) {
    jobs[record.entry.artifact.request_key] = runtime::job_of(record.request);
  }

  Recorded recorded;
  std::map<std::string, std::shared_ptr<Unit>> units;  // By their keys in the records.
  std::set<std::string> without_source;
  for (const cache::Record& record : records) {
    const std::string& key = record.entry.artifact.request_key;
    const jit::Job& job = jobs.at(key);
    if (job.backend != jit::Backend::kCpu || !job.glue.starts_with(kUnitMark) ||
        units.contains(key)) {
      continue;
    }
    jit::Source source = contains(job.glue, "\n") ? job.source : migrated(job.source, jobs);
    if (!restore_large_folders(source, jobs)) {
      without_source.insert(source.name);
      continue;
    }
    const bool is_cuda = job.glue.substr(kUnitMark.size()).starts_with("CUDA");
    const auto unit = std::make_shared<Unit>(environment, std::move(source),
                                             is_cuda ? Language::kCuda : Language::kCxx);
    unit->offer(record.entry);
    units[key] = unit;
    if (!unit->is_relocatable()) recorded.found.push_back({{unit}, unit->key() != key});
  }

  for (const jit::Job& job : std::views::values(jobs)) {
    if (!contains(job.glue, "of an extension\n")) continue;
    const std::vector<std::string> keys = keys_in(job);
    Units linked;
    for (const std::string& key : keys) {
      if (units.contains(key)) linked.push_back(units.at(key));
    }
    if (linked.size() < keys.size()) {
      without_source.insert(job.source.name);
    } else if (job.glue.starts_with(kSharedModuleMark) && linked.front()->is_relocatable()) {
      recorded.found.push_back({linked, linked.front()->key() != keys.front()});
    }
  }
  for (const std::string& name : without_source) {
    recorded.left_out.push_back(format_text(
        "The kernels of {} are left out, because the entry with their source is gone; run the "
        "program again.",
        name));
  }
  return recorded;
}

}  // namespace ds_jit::extension
