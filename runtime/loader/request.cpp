#include "runtime/loader/request.h"

#include <exception>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "jit/conditionals.h"
#include "runtime/loader/pause.h"

namespace ds_jit::runtime {
namespace {

constexpr std::string_view kDefineTag = "define ";
constexpr std::string_view kHeaderTag = "header ";

// If the mended text fails for another reason, the error is about the author's own text.
jit::Binary compile_with_mending(jit::Job job, const jit::Compiler& compiler,
                                 const jit::Target& target) {
  std::exception_ptr first_error;
  while (true) {
    try {
      return compiler.compile(job, target);
    } catch (const CompileError& error) {
      if (job.style == jit::Style::kForeign || job.style == jit::Style::kCModule) throw;
      if (!first_error) first_error = std::current_exception();
      auto mended = jit::with_conditionals_widened(job.source, error.what());
      if (!mended) std::rethrow_exception(first_error);
      job.source = std::move(*mended);
    }
  }
}

}  // namespace

cache::Request request_for(const jit::Job& job, const std::string& abi_tag) {
  cache::Request request = {
      {"abi", abi_tag},
      {"backend", std::string(name_of(job.backend))},
      {"name", job.source.name},
      {"kernel", job.kernel},
      {"source", job.source.text},
      {"glue", job.glue},
      {"options", join(job.source.options, "\n")},
  };
  for (const auto& [name, value] : job.source.defines) {
    request.push_back({std::string(kDefineTag) + name, value});
  }
  for (const auto& [name, text] : job.source.headers) {
    request.push_back({std::string(kHeaderTag) + name, text});
  }
  return request;
}

jit::Job job_of(const cache::Request& request) {
  jit::Job job;
  for (const auto& [tag, value] : request) {
    if (tag == "backend") {
      job.backend = value == name_of(jit::Backend::kCpu) ? jit::Backend::kCpu : jit::Backend::kCuda;
    } else if (tag == "name") {
      job.source.name = value;
    } else if (tag == "kernel") {
      job.kernel = value;
    } else if (tag == "source") {
      job.source.text = value;
    } else if (tag == "glue") {
      job.glue = value;
    } else if (tag == "options") {
      job.source.options = split(value, "\n");
    } else if (tag.starts_with(kDefineTag)) {
      job.source.defines[tag.substr(kDefineTag.size())] = value;
    } else if (tag.starts_with(kHeaderTag)) {
      job.source.headers[tag.substr(kHeaderTag.size())] = value;
    } else if (tag != "abi") {
      fail<Error>("an entry has the field '{}', which needs a newer ds_jit", tag);
    }
  }
  job.style = jit::Job::style_of(job.glue, job.kernel);
  job.source.has_all_headers = !job.source.headers.contains(jit::kEntryHeader);
  return job;
}

std::string label_of(const jit::Job& job) {
  return format_text("{}: {}", job.source.name, job.kernel);
}

std::optional<int> distance_of(const cache::Artifact& artifact, const jit::Machine& machine) {
  const auto target = jit::Target::from_name(artifact.target);
  return target ? machine.distance(*target, artifact.compiler) : std::nullopt;
}

std::unique_ptr<platform::FileLock> lock_for_compiling(const cache::Cache& cache,
                                                       const Installation& installation,
                                                       const cache::Request& request,
                                                       const cache::Artifact& artifact) {
  const std::string label = label_of(job_of(request));
  const Compiling compiling(label);
  return cache.lock_for_compiling(artifact, label, [&] { installation.check_interrupt(); });
}

cache::Record compile_record(const cache::Request& request, const jit::Compiler& compiler,
                             const jit::Target& target) {
  const jit::Job job = job_of(request);
  const Compiling compiling(label_of(job));
  jit::Binary binary = compile_with_mending(job, compiler, target);
  return {.request = request,
          .entry = {.artifact = {cache::key_of(request), target.name(), compiler.name()},
                    .label = label_of(job),
                    .symbol = std::move(binary.symbol),
                    .signature = std::move(binary.signature),
                    .binary = std::move(binary.bytes)}};
}

}  // namespace ds_jit::runtime
