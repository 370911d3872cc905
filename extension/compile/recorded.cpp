#include "extension/compile/recorded.h"

#include <algorithm>
#include <map>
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
jit::Source migrated(jit::Source source, const std::vector<jit::Job>& jobs) {
  std::erase_if(source.headers, [](const auto& file) { return file.first.starts_with("ds_jit/"); });
  const auto kernel = std::ranges::find_if(jobs, [&](const jit::Job& job) {
    return job.backend == jit::Backend::kCuda && job.glue.starts_with(kUnitMark) &&
           job.source.name == source.name && job.source.text == source.text;
  });
  if (kernel == jobs.end()) return source;
  std::ranges::copy_if(
      kernel->source.options, std::back_inserter(source.options),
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
  std::vector<jit::Job> jobs;
  jobs.reserve(records.size());
  for (const cache::Record& record : records) jobs.push_back(runtime::job_of(record.request));

  Recorded recorded;
  std::map<std::string, std::shared_ptr<Unit>> units;  // By their keys in the records.
  for (size_t index = 0; index < jobs.size(); ++index) {
    const jit::Job& job = jobs[index];
    const std::string& key = records[index].entry.artifact.request_key;
    if (job.backend != jit::Backend::kCpu || !job.glue.starts_with(kUnitMark) ||
        units.contains(key)) {
      continue;
    }
    const bool is_cuda = job.glue.substr(kUnitMark.size()).starts_with("CUDA");
    const auto unit = std::make_shared<Unit>(
        environment, contains(job.glue, "\n") ? job.source : migrated(job.source, jobs),
        is_cuda ? Language::kCuda : Language::kCxx);
    unit->offer(records[index].entry);
    units[key] = unit;
    if (!unit->is_relocatable()) recorded.found.push_back({{unit}, unit->key() != key});
  }

  std::set<std::string> without_source;
  for (const jit::Job& job : jobs) {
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
