#include "jit/include_scan.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kSpaces = " \t\f\v";
constexpr std::string_view kAskedPragma = "#pragma ds_jit_asks ";

std::string replaced(std::string_view text, std::string_view old, std::string_view by) {
  std::string result;
  result.reserve(text.size());
  for (size_t at = 0; (at = text.find(old)) != kAbsent; text.remove_prefix(at + old.size())) {
    result.append(text.substr(0, at)).append(by);
  }
  return std::move(result.append(text));
}

bool is_an_include(std::string_view keyword) {
  return keyword == "include" || keyword == "include_next" || keyword == "import";
}

// Steps through the lines that start with a #.
class Directives {
 public:
  explicit Directives(std::string_view text) : text_(replaced(text, "\\\n", "")) {
    if (contains(text_, "\r")) text_ = replaced(text_, "\\\r\n", "");
    if (contains(text_, "%:")) text_ = replaced(text_, "%:", "#");
  }

  bool next() {
    while ((start_ = text_.find('#', start_ + 1)) != kAbsent) {
      std::string_view before = text().substr(0, start_);
      before = before.substr(0, before.find_last_not_of(kSpaces) + 1);
      if ((before.empty() || before.ends_with('\n') || before.ends_with("*/")) && read_words()) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] std::string_view text() const { return text_; }  // With continued lines joined.
  [[nodiscard]] size_t start() const { return start_; }
  [[nodiscard]] std::string_view keyword() const { return words_.front(); }
  [[nodiscard]] std::span<const std::string_view> operands() const {
    return std::span(words_).subspan(1);
  }
  [[nodiscard]] bool is_a_computed_include() const {
    return is_an_include(keyword()) && !HeaderName::parse(words_[1]);
  }

 private:
  bool read_words() {
    words_.clear();
    for (size_t at = start_ + 1; (at = text_.find_first_not_of(kSpaces, at)) != kAbsent;) {
      const std::string_view rest = text().substr(at);
      if (rest.starts_with('\n') || rest.starts_with("//")) break;
      if (rest.starts_with("/*")) {
        if (comment_end_ < at + 2) comment_end_ = std::min(text_.find("*/", at + 2), text_.size());
        at = comment_end_ + 2;
        continue;
      }
      at += words_.emplace_back(rest.substr(0, length_of_word(rest))).size();
    }
    return words_.size() > 1;
  }

  [[nodiscard]] size_t length_of_word(std::string_view rest) const {
    const bool wants_a_name = !words_.empty() && (words_.back() == "(" || is_an_include(keyword()));
    if (rest.front() == '"' || rest.front() == '<') {
      const char* ends = rest.front() == '"' ? "\"\n" : wants_a_name ? "<>\n" : "<>\n ";
      const std::string_view name = rest.substr(0, rest.find_first_of(ends, 1) + 1);
      if (HeaderName::parse(name) || name == "\"\"") return name.size();
    }
    const auto ends_it = [](unsigned char each) { return std::isalnum(each) == 0 && each != '_'; };
    return std::max<size_t>(std::ranges::find_if(rest, ends_it) - rest.begin(), 1);
  }

  std::string text_;
  size_t start_ = kAbsent;
  size_t comment_end_ = 0;  // Many lines may seem to open the same comment.
  std::vector<std::string_view> words_;
};

// A macro may as well name a log or a file of weights.
bool has_a_source_suffix(const HeaderName& name) {
  constexpr std::array kSuffixes{".h",   ".hh",  ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp",
                                 ".tpp", ".def", ".c",   ".cc",  ".cpp", ".cxx", ".cu"};
  const std::string path = name.path();
  return std::ranges::any_of(kSuffixes, [&](const char* suffix) { return path.ends_with(suffix); });
}

void add_operands(const Directives& directive, Mentions& mentions) {
  const auto words = directive.operands();
  const auto word = [&](size_t at) { return at < words.size() ? words[at] : ""; };
  for (size_t at = 0; at < words.size(); ++at) {
    if (const auto name = HeaderName::parse(word(at)); name && has_a_source_suffix(*name)) {
      mentions.in_macros.push_back(*name);
    }
    const bool is_only_named = word(at - 1) == "defined" ||
                               (word(at - 1) == "(" && word(at - 2) == "defined") ||
                               (at == 0 && directive.keyword() == "define");
    if (!word(at).starts_with("__has_include") || is_only_named) continue;
    const auto name = word(at + 1) == "(" ? HeaderName::parse(word(at + 2)) : std::nullopt;
    if (name) mentions.anywhere.push_back(*name);
    const bool may_hold_parameters = directive.keyword() == "define" && word(1) == "(";
    mentions.has_computed_names |= !name || (may_hold_parameters && !name->is_quoted());
  }
}

}  // namespace

std::optional<HeaderName> HeaderName::parse(std::string_view text) {
  const bool is_enclosed = (text.starts_with('"') && text.ends_with('"')) ||
                           (text.starts_with('<') && text.ends_with('>'));
  if (text.size() < 3 || !is_enclosed) return std::nullopt;
  return HeaderName{std::string(text)};
}

Mentions mentions_in(std::string_view text) {
  Mentions mentions;
  for (Directives directive(text); directive.next();) {
    const std::string_view keyword = directive.keyword();
    const bool is_computed = directive.is_a_computed_include();
    mentions.has_computed_names |= is_computed;
    if (is_computed || keyword == "define" || keyword == "if" || keyword == "elif") {
      add_operands(directive, mentions);
    } else if (is_an_include(keyword)) {
      auto& names = keyword == "include_next" ? mentions.anywhere : mentions.included;
      names.push_back({std::string(directive.operands().front())});
    }
  }
  return mentions;
}

std::string instrumented(std::string_view text) {
  Directives directive(text);
  std::string result;
  size_t copied = 0;
  while (directive.next()) {
    if (!directive.is_a_computed_include()) continue;
    const auto words = directive.operands();
    result += directive.text().substr(copied, directive.start() - copied);
    result += format_text("#if __has_include({})\n#endif\n",
                          std::string_view(words.front().begin(), words.back().end()));
    copied = directive.start();
  }
  return replaced(result.append(directive.text().substr(copied)), "__has_include", "DS_JIT_ASKS");
}

std::vector<std::string> instrument_options() {
  std::vector<std::string> options = split(
      "-E -P -fdirectives-only -w -ferror-limit 0 -DDS_JIT_SPELLED(...)=#__VA_ARGS__ "
      "-MG -MT unused -dependency-file -",  // These make it go on after a missing header.
      " ");
  for (const char* suffix : {"", "_next"}) {
    options.push_back(
        format_text("-DDS_JIT_ASKS{0}(name)=_Pragma(DS_JIT_SPELLED(ds_jit_asks name)) "
                    "__has_include{0}(name)",
                    suffix));
  }
  return options;
}

std::vector<HeaderName> names_printed_in(std::string_view output) {
  std::vector<HeaderName> names;
  for (size_t at = 0; (at = output.find(kAskedPragma, at)) != kAbsent;) {
    at += kAskedPragma.size();
    const auto name = HeaderName::parse(trim(output.substr(at, output.find('\n', at) - at)));
    if (name) names.push_back(*name);
  }
  return names;
}

}  // namespace ds_jit::jit
