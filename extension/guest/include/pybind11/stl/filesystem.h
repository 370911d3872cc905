// Converts paths. An extension's are in UTF-8 on every system, as Python's bytes for them are.
#pragma once

#include <pybind11/pybind11.h>

#include <filesystem>

namespace pybind11::detail {

template <>
class type_caster<std::filesystem::path> {
 public:
  PYBIND11_TYPE_CASTER(std::filesystem::path, "os.PathLike");  // NOLINT(readability-redundant-*)

  bool load(handle source, bool /*convert*/) {
    const bool is_path = isinstance<str>(source) || isinstance<bytes>(source) ||
                         (source && hasattr(source, "__fspath__"));
    if (is_path) value = module_::import("os").attr("fsencode")(source).cast<std::string>();
    return is_path && strlen(value.c_str()) == value.native().size();
  }

  static handle cast(const std::filesystem::path& path, return_value_policy /*policy*/,
                     handle /*parent*/) {
    const object text = module_::import("os").attr("fsdecode")(bytes(path.native()));
    return module_::import("pathlib").attr("Path")(text).release();
  }
};

}  // namespace pybind11::detail
