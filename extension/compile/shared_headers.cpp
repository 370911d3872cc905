#include "extension/compile/shared_headers.h"

#include <utility>

#include "base/text.h"
#include "extension/compile/tools.h"

namespace ds_jit::extension {
namespace {

constexpr size_t kLargeFolder = 1 << 20;

// Such as included/2, for that itself and for all below it. Otherwise it is empty.
std::string folder_of(std::string_view header) {
  const std::string_view folder = header.substr(0, header.find('/', header.find('/') + 1));
  const bool is_one = folder.starts_with(jit::kTreeFolder) &&
                      parse_number<int>(folder.substr(jit::kTreeFolder.size()));
  return is_one ? std::string(folder) : "";
}

jit::Job job_for(const Environment& environment, jit::Files headers) {
  const Step step{.name = [](const Environment&) { return "clang"; },
                  .target_for = [](const jit::Machine&) { return jit::Target(); },
                  .run = [](const Tools&, const jit::Target&) { return jit::Binary(); }};
  return {.style = jit::Style::kForeign,
          .source = {.name = "a folder", .headers = std::move(headers)},
          .kernel = "headers",
          .glue = "// The headers that files share",
          .own_compiler = compiler_of(environment, step)};
}

}  // namespace

JobsByKey take_large_folders(const Environment& environment, jit::Source& source) {
  std::map<std::string, size_t> sizes;
  for (const auto& [name, text] : source.headers) sizes[folder_of(name)] += text.size();
  JobsByKey jobs;
  for (const auto& [folder, bytes] : sizes) {
    if (folder.empty() || bytes < kLargeFolder) continue;
    jit::Files taken;
    for (auto each = source.headers.begin(); each != source.headers.end();) {
      const auto header = each++;
      if (folder_of(header->first) == folder) taken.insert(source.headers.extract(header));
    }
    jit::Job job = job_for(environment, std::move(taken));
    const std::string& key = source.headers[folder] = key_of(environment, job);
    jobs[key] = std::move(job);
  }
  return jobs;
}

bool restore_large_folders(jit::Source& source, const JobsByKey& jobs) {
  jit::Files whole;
  for (const auto& [name, text] : source.headers) {
    if (folder_of(name) != name) {
      whole[name] = text;
    } else if (const auto folder = jobs.find(text); folder != jobs.end()) {
      whole.insert(folder->second.source.headers.begin(), folder->second.source.headers.end());
    } else {
      return false;
    }
  }
  source.headers = std::move(whole);
  return true;
}

}  // namespace ds_jit::extension
