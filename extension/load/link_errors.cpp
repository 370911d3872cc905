#include "extension/load/link_errors.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/format.h"
#include "base/text.h"
#include "extension/compile/refusal.h"
#include "jit/symbol_names.h"

namespace ds_jit::extension {
namespace {

// The first line on which the word stands alone. It only points the reader somewhere useful.
std::optional<long> line_of(std::string_view word, std::string_view text) {
  const auto is_letter_at = [&](size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
    const std::string_view before = text.substr(0, at);
    const bool is_in_a_comment = contains(before.substr(before.rfind('\n') + 1), "//");
    if (is_letter_at(at - 1) || is_letter_at(at + word.size()) || is_in_a_comment) continue;
    const size_t restart = before.rfind("#line 1");
    const auto lines =
        std::ranges::count(before.substr(restart == before.npos ? 0 : restart), '\n');
    return restart == before.npos ? lines + 1 : lines;
  }
  return std::nullopt;
}

// A header that came from disk starts with `#line 1 "name"`.
std::string first_place_of(std::string_view word, const jit::Source& source) {
  if (const auto line = line_of(word, source.text)) return format_text("{}:{}", source.name, *line);
  for (const auto& [name, text] : source.headers) {
    if (const auto line = line_of(word, text)) {
      return format_text("{}:{}", text.starts_with("#line 1 ") ? split(text, "\"")[1] : name,
                         *line);
    }
  }
  return source.name;
}

}  // namespace

void refuse_symbol(const runtime::cpu::SymbolError& error, const jit::Source& source) {
  const std::string name = jit::source_name_of(error.symbol);
  std::string word = split(name.substr(0, name.find_first_of("<(")), ": ~").back();
  std::string problem =
      error.is_duplicate
          ? format_text("{} is also defined in an earlier source", name)
          : format_text("{} is defined in none of the sources, and ds_jit links no other library",
                        name);
  if (error.symbol.starts_with("__kmpc_") || error.symbol.starts_with("__tgt_")) {
    word = "omp";
    problem = format_text("ds_jit does not support the OpenMP construct that needs {}", name);
  }
  if (error.symbol == "ds_jit_define_module") {
    word = "PYBIND11_MODULE";
    problem = "an earlier source has a PYBIND11_MODULE too";
  }
  refuse("the extension does not link",
         format_text("{}: error: {}", first_place_of(word, source), problem));
}

}  // namespace ds_jit::extension
