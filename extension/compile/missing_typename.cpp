#include "extension/compile/missing_typename.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <memory>
#include <set>
#include <tuple>

#include "base/text.h"

namespace ds_jit::extension {
namespace {

constexpr std::string_view kKeyword = "typename ";

struct Place {
  std::string file;  // As a string literal.
  size_t line = 0;
  size_t column = 0;

  auto operator<=>(const Place&) const = default;
};

size_t number_at_start_of(std::string_view text) {
  size_t number = 0;
  std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return number;
}

// From the last to the first, so that an insertion moves none that follows.
std::set<Place, std::greater<>> places_in(std::string_view errors) {
  std::set<Place, std::greater<>> places;
  for (const std::string& line : split(errors, "\n")) {
    const size_t end = line.find(": error: missing 'typename' prior to dependent type name");
    if (end == std::string::npos) continue;
    const size_t column = line.rfind(':', end - 1);
    const size_t row = line.rfind(':', column - 1);
    if (row == std::string::npos) continue;
    places.insert({string_literal(line.substr(0, row)), number_at_start_of(line.substr(row + 1)),
                   number_at_start_of(line.substr(column + 1))});
  }
  return places;
}

bool add_at(std::string& text, const Place& wanted) {
  constexpr std::string_view kDirective = "#line ";
  Place here;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1, ++here.line) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = std::string_view(text).substr(start, end - start);
    if (line.starts_with(kDirective)) {
      here.line = number_at_start_of(line.substr(kDirective.size())) - 1;
      if (contains(line, "\"")) here.file = trim(line.substr(line.find('"')));
    } else if (std::tie(here.file, here.line) == std::tie(wanted.file, wanted.line)) {
      const std::string_view before = trim(line.substr(0, wanted.column - 1));
      const bool may_be_an_argument =
          before.empty() || before.back() == '<' || before.back() == ',';
      const std::string_view rest = line.substr(std::min(wanted.column - 1, line.size()));
      if (!may_be_an_argument || rest.empty() || rest.starts_with(kKeyword)) break;
      text.insert(start + wanted.column - 1, kKeyword);
      return true;
    }
  }
  return false;
}

}  // namespace

bool add_missing_typename(std::string& text, std::string_view errors) {
  bool has_added = false;
  for (const Place& place : places_in(errors)) has_added |= add_at(text, place);
  return has_added;
}

}  // namespace ds_jit::extension
