// Converts between a compiler's Job and the cache's Request.
#pragma once

#include <optional>
#include <string>

#include "cache/cache.h"
#include "jit/job.h"
#include "runtime/loader/installation.h"

namespace ds_jit::runtime {

cache::Request request_for(const jit::Job& job, const std::string& abi_tag);

// Throws Error for a request with fields that this release does not know.
jit::Job job_of(const cache::Request& request);

// "adam_cpu.cpp: adam<float, float>"
std::string label_of(const jit::Job& job);

// Machine::distance for a stored artifact.
std::optional<int> distance_of(const cache::Artifact& artifact, const jit::Machine& machine);

// Whether to use a compatible binary instead of compiling one for the exact target. A pack was made
// on purpose for a set of machines, so any compatible entry in it is used. A single-entry file for
// an older target is not, because it only shows that an older machine shares the directory.
inline bool spares_a_compile(const cache::Candidate& candidate, int distance) {
  return distance == 0 || candidate.in_pack;
}

// Cache::lock_for_compiling, with the kernel's label and the installation's interrupts.
std::unique_ptr<platform::FileLock> lock_for_compiling(const cache::Cache& cache,
                                                       const Installation& installation,
                                                       const cache::Request& request,
                                                       const cache::Artifact& artifact);

// Compiles the job that `request` describes.
cache::Record compile_record(const cache::Request& request, const jit::Compiler& compiler,
                             const jit::Target& target);

}  // namespace ds_jit::runtime
