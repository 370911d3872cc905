#include "runtime/extension/link_errors.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "jit/extension/extension_job.h"
#include "jit/extension/tokens.h"
#include "jit/symbol_names.h"

namespace ds_jit::runtime::extension {
namespace {

// A header that came from disk starts with `#line 1 "name"`.
std::optional<std::string> place_in(std::string_view name, std::string_view text,
                                    const std::vector<std::string>& words) {
  const std::string marked = text.starts_with("#line ")
                                 ? "#" + std::string(text.substr(text.find(' ')))
                                 : format_text("# 1 {}\n{}", string_literal(name), text);
  for (const jit::Token& token : jit::tokenize(marked)) {
    if (token.is_word() && std::ranges::count(words, token.text) > 0) {
      return format_text("{}:{}", token.file.substr(1, token.file.size() - 2), token.line);
    }
  }
  return std::nullopt;
}

std::string first_place_of(const std::vector<std::string>& words, const jit::Source& source) {
  if (const auto place = place_in(source.name, source.text, words)) return *place;
  for (const auto& [name, text] : source.headers) {
    if (name.starts_with("ds_jit/")) continue;
    if (const auto place = place_in(name, text, words)) return *place;
  }
  return source.name;
}

}  // namespace

void refuse_symbol(const cpu::SymbolError& error, const jit::Source& source) {
  const std::string name = jit::source_name_of(error.symbol);
  std::vector<std::string> words{split(name.substr(0, name.find_first_of("<(")), ": ~").back()};
  std::string problem = error.is_duplicate
                            ? format_text("{} is also defined in an earlier source", name)
                            : format_text(
                                  "{} is defined in none of the sources, and ds_jit links "
                                  "no other library",
                                  name);
  const bool is_threading = name.starts_with("pthread_") || name.starts_with("std::thread::") ||
                            name.starts_with("std::__thread") || contains(name, "std::__assoc_");
  if (is_threading) {
    words = {"thread", "jthread", "async", "pthread_create"};
    problem = "ds_jit does not support threads of an extension's own; use at::parallel_for";
  } else if (error.symbol == "ds_jit_define_module") {
    words = {"PYBIND11_MODULE"};
    problem = "an earlier source has a PYBIND11_MODULE too";
  }
  jit::refuse_extension("the extension does not link",
                        format_text("{}: error: {}", first_place_of(words, source), problem));
}

}  // namespace ds_jit::runtime::extension
