// Gathers the headers of a program, or of a source of an extension.

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "runtime/loader/manifest.h"

namespace ds_jit::python {
namespace {

using Path = std::filesystem::path;

// The tree holds `vet`, and Python destroys it under the GIL.
std::unique_ptr<jit::HeaderTree> make_tree(std::string name, std::string text, jit::Files defines,
                                           jit::Files headers, std::vector<std::string> options,
                                           std::optional<Path> beside, std::vector<Path> folders,
                                           std::map<std::string, Path> files, size_t max_bytes,
                                           py::function vet) {
  auto call_vet = [vet = std::move(vet)](const Path& path) {
    std::string vetted;
    with_gil([&] { vetted = py::cast<std::string>(vet(path)); });
    return vetted;
  };
  const ActiveCall call;
  return std::make_unique<jit::HeaderTree>(
      jit::Source{std::move(name), std::move(text), std::move(defines), std::move(headers),
                  std::move(options)},
      jit::HeaderSearch{std::move(beside), std::move(folders), std::move(files), max_bytes,
                        std::move(call_vet)});
}

py::dict fields_of_program(jit::HeaderTree& tree) {
  using namespace py::literals;
  const ActiveCall call;
  runtime::Loader& the_loader = loader();
  const auto preprocessor = runtime::preprocessor_of_programs(the_loader.installation());
  jit::Source source;
  without_gil([&] { source = runtime::complete_source(the_loader, tree, preprocessor); });
  return py::dict("name"_a = source.name, "text"_a = source.text, "defines"_a = source.defines,
                  "headers"_a = source.headers, "options"_a = source.options);
}

}  // namespace

void bind_includes(py::module_& module) {
  using namespace py::literals;
  py::class_<jit::HeaderTree>(module, "HeaderTree", py::module_local())
      .def(py::init(&make_tree), "name"_a, "text"_a, "defines"_a, "headers"_a, "options"_a,
           "beside"_a, "folders"_a, "files"_a, "max_bytes"_a, "vet"_a)
      .def("has_files", &jit::HeaderTree::has_files)
      .def("inclusions", &jit::HeaderTree::inclusions)
      .def("program", fields_of_program);
  module.def("is_noted_as_numbered", [](std::string name, std::string text, jit::Files headers) {
    const ActiveCall call;
    return runtime::is_noted_as_numbered(
        loader(),
        {.name = std::move(name), .text = std::move(text), .headers = std::move(headers)});
  });
}

}  // namespace ds_jit::python
