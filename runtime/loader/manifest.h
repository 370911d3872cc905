// Asks Clang for the headers whose names come from macros, and keeps its answers in the cache.
//
// An answer is filed under the digest of all that Clang read of the author's, so it cannot be
// stale, and the names are looked for on disk at every load. A source carries its answers as a
// header, so that whatever packs the source can pack them too.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jit/header_tree.h"
#include "platform/process.h"
#include "runtime/loader/loader.h"

namespace ds_jit::runtime {

struct Preprocessor {
  std::string language;
  bool has_gpu_side = true;
  // Runs Clang with these options too, and with the macros of the target.
  std::function<platform::ProcessResult(const jit::Source&, std::vector<std::string> options,
                                        const jit::Target&)>
      run;
};

Preprocessor preprocessor_of_programs(const Installation& installation);

// The tree's source, with every header that it needs on any target.
jit::Source complete_source(Loader& loader, jit::HeaderTree& tree,
                            const Preprocessor& preprocessor);

// The jobs that put the answers in this request's source into a cache. They run no compiler, and
// are for the plainest CPU, whose entries every machine accepts.
std::vector<jit::Job> manifest_jobs_of(const cache::Request& request);

// The first release numbered the headers and rewrote the includes, which cannot be undone. So those
// jobs also note each such source, and a load whose files give it again uses it. This asks for that
// note. With no text, it asks whether there is one for any source of the name.
bool is_noted_as_numbered(const Loader& loader, const jit::Source& source);

// That release also rewrote a __has_include that found a file, and no load does so again.
bool is_lost_to_rewriting(const jit::Source& source);

}  // namespace ds_jit::runtime
