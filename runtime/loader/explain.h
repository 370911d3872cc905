// Explains in words why a cache lookup missed. It reads many files, so use it only for errors and
// commands.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cache/cache.h"
#include "jit/target.h"

namespace ds_jit::runtime {

// One phrase for each field that differs: "define N is '2', not '1'".
std::vector<std::string> differences(const cache::Request& wanted, const cache::Request& cached);

// Reads the layers once, however many misses it explains. In a very large cache it looks only at
// the packs and the most recently used entries.
class MissExplainer {
 public:
  explicit MissExplainer(cache::Layers layers) : layers_(std::move(layers)) {}

  // A sentence that names the target, the damage or the fields that made the difference.
  std::string explain(const cache::Request& request, const jit::Machine& machine);

  // The other request with the fewest differences, or null if none shares its kernel or source.
  const cache::Request* nearest_to(const cache::Request& request);

 private:
  const std::map<std::string, cache::Request>& cached_requests();  // By key.

  cache::Layers layers_;
  std::optional<std::map<std::string, cache::Request>> requests_;
};

}  // namespace ds_jit::runtime
