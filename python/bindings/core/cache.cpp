// What the other `ds-jit cache` commands are made of.

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <chrono>

#include "cache/inventory.h"
#include "cache/maintenance.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/python.h"
#include "runtime/loader/explain.h"

namespace ds_jit::python {
namespace {

namespace fs = std::filesystem;
using namespace py::literals;

double seconds_of(platform::Clock::time_point time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

py::list files(const fs::path& layer) {
  py::list described;
  for (const cache::File& file : cache::files_of(layer)) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    const auto [records, problem, foreign] = cache::contents_of(file);
    py::list entries;
    for (const auto& [request, entry] : records) {
      const auto& [key, target, compiler] = entry.artifact;
      const bool has_source = std::ranges::count(request, cache::Field{"source", ""}) == 0;
      entries.append(py::dict("key"_a = key, "name"_a = entry.label, "target"_a = target,
                              "compiler"_a = compiler, "bytes"_a = entry.binary.size(),
                              "has_source"_a = has_source));
    }
    described.append(py::dict(
        "path"_a = file.path, "pack"_a = !file.single, "bytes"_a = file.info.size,
        "written"_a = seconds_of(file.info.modified), "entries"_a = entries,
        "problem"_a = problem.empty() ? py::none() : lenient_text(problem), "foreign"_a = foreign));
  }
  return described;
}

py::dict to_dict(const cache::Removed& removed) {
  return py::dict("files"_a = removed.files, "bytes"_a = removed.bytes,
                  "refused"_a = removed.refused);
}

cache::Request request_in(const fs::path& file, const std::string& key) {
  for (cache::Record& record : cache::contents_of({file}).records) {
    if (record.entry.artifact.request_key == key) return std::move(record.request);
  }
  fail<Error>("{} no longer holds {}; run `ds-jit cache list` again", to_utf8(file), key);
}

using Place = std::pair<fs::path, std::string>;  // A file, and a key in it.

// Without `other`, compares with the nearest entry; nothing if there is none.
py::object compare(const Place& place, const std::optional<Place>& other) {
  const cache::Request request = request_in(place.first, place.second);
  cache::Request against;
  if (other) {
    against = request_in(other->first, other->second);
  } else {
    runtime::MissExplainer explainer(loader().settings().layers);
    const cache::Request* nearest = explainer.nearest_to(request);
    if (nearest == nullptr) return py::none();
    against = *nearest;
  }
  return py::dict("key"_a = cache::key_of(against),
                  "differences"_a = runtime::differences(request, against));
}

}  // namespace

py::dict to_dict(const cache::PackWriter::Written& pack) {
  const auto path = pack.entries > 0 ? std::optional(pack.path) : std::nullopt;
  return py::dict("path"_a = path, "entries"_a = pack.entries, "bytes"_a = pack.bytes);
}

void bind_cache(py::module_& module) {
  module.def("parse_size", runtime::parse_size);
  module.def("require_cache", cache::require_cache);
  module.def("cache_files", files);
  module.def("compare_entries", compare);
  module.def("prune", [](const fs::path& root, std::uint64_t max_bytes) {
    return to_dict(cache::prune(cache::Directory(root), {.bytes = max_bytes}));
  });
  module.def("clear", [](const fs::path& root, bool keep_packs) {
    return to_dict(cache::clear(cache::Directory(root), keep_packs));
  });
  module.def("pack", [](const fs::path& root, const std::optional<fs::path>& output) {
    return python::to_dict(cache::pack(cache::Directory(root), output));
  });
}

}  // namespace ds_jit::python
