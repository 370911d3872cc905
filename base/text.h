// Provides small helpers for trimming, splitting, joining and parsing text, and for UTF-8 paths.
#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ds_jit {

inline std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

// Removes surrounding whitespace and quotes. Env files and Windows' `set` keep them, although a
// shell would have removed them.
inline std::string_view unquoted(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'') &&
                      text.find(text.front(), 1) == text.size() - 1;
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

// The non-empty pieces between any of the separators.
inline std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) pieces.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

template <class Range, class ToText = std::identity>
std::string join(const Range& items, std::string_view separator, ToText to_text = {}) {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result += std::exchange(before, separator);
    result += std::invoke(to_text, item);
  }
  return result;
}

// Quotes the text. The result is valid in both C++ and JSON if the text has no control characters.
inline std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

// Returns nullopt unless the whole text is a number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

// On Windows, a path would read a plain string in the ANSI code page.
inline std::filesystem::path path_from_utf8(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

}  // namespace ds_jit
