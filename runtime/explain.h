#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "jit/target.h"

// Why a lookup missed, in words. It reads many files, so it is for errors and commands only.
namespace ds_jit::runtime {

// One phrase for each field that differs: "define N is '2', not '1'".
std::vector<std::string> differences(const cache::Request& wanted, const cache::Request& cached);

// Of the other requests in these layers, the one with the fewest differences, if any shares this
// one's kernel or source. In a very large cache it looks only at the most recently used.
std::optional<cache::Record> nearest_record(const cache::Layers& layers,
                                            const cache::Request& request);

// A sentence that names the target, the damage or the fields that made the difference.
std::string explain_miss(const cache::Layers& layers, const cache::Request& request,
                         const jit::Machine& machine);

}  // namespace ds_jit::runtime
