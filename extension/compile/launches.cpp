#include "extension/compile/launches.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace ds_jit::extension {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";

// Where three of this character end, if they start at `start` with only blanks between them.
size_t end_of_three(std::string_view text, size_t start, char chevron) {
  size_t end = start;
  for (int count = 0; count < 3; ++count, ++end) {
    end = text.find_first_not_of(kBlanks, end);
    if (end == kNowhere || text[end] != chevron) return kNowhere;
  }
  return end;
}

// The start of the three that the kernel's arguments follow.
size_t closing_chevrons(std::string_view text, size_t from) {
  for (size_t at = from; (at = text.find_first_of(">;\"", at)) != kNowhere; ++at) {
    if (text[at] != '>') break;
    const size_t next = text.find_first_not_of(" \t\r\n\\", end_of_three(text, at, '>'));
    if (next != kNowhere && text[next] == '(') return at;
  }
  return kNowhere;
}

bool is_in_a_string(std::string_view text, size_t at) {
  const std::string_view before = text.substr(0, at);
  return std::ranges::count(before.substr(before.rfind('\n') + 1), '"') % 2 == 1;
}

}  // namespace

std::string with_chevrons_joined(std::string text) {
  const auto join_at = [&](size_t start, char chevron) {
    const auto three = std::span(text).subspan(start, end_of_three(text, start, chevron) - start);
    std::ranges::stable_partition(three, [&](char each) { return each == chevron; });
  };
  for (size_t at = 0; (at = text.find('<', at)) != kNowhere; ++at) {
    const size_t opened = end_of_three(text, at, '<');
    if (opened == kNowhere || trim(std::string_view(text).substr(0, at)).ends_with("operator")) {
      continue;
    }
    const size_t closing = closing_chevrons(text, opened);
    if (closing == kNowhere || is_in_a_string(text, at)) continue;
    join_at(at, '<');
    join_at(closing, '>');
    at = closing;
  }
  return text;
}

}  // namespace ds_jit::extension
