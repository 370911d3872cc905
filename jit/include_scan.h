// Lists the headers that a text may ask for, whatever its macros are.
//
// No compiler can: it reports neither the branches that it skips nor the files that it looks for in
// vain. A name too many only brings a file that is never read, so the scan need not tell a
// directive from a line of a comment or of a raw string.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

struct HeaderName {
  std::string spelling;  // With its quotes or angle brackets.

  static std::optional<HeaderName> parse(std::string_view text);
  [[nodiscard]] std::string path() const { return spelling.substr(1, spelling.size() - 2); }
  [[nodiscard]] bool is_quoted() const { return spelling.front() == '"'; }
  auto operator<=>(const HeaderName&) const = default;
};

struct Mentions {
  std::vector<HeaderName> included;
  std::vector<HeaderName> anywhere;   // Asked for from any folder, as a macro's __has_include is.
  std::vector<HeaderName> in_macros;  // Whatever else looks like a header in a directive.
  bool has_computed_names = false;    // Only a compiler can list those.
};

Mentions mentions_in(std::string_view text);

// With these macros, `clang -E` of an instrumented text prints each name that it computes.
std::string instrumented(std::string_view text);
std::vector<std::string> instrument_options();
std::vector<HeaderName> names_printed_in(std::string_view output);

}  // namespace ds_jit::jit
