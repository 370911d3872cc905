#include "jit/options.h"

#include <algorithm>
#include <array>

#include "jit/source.h"

namespace ds_jit::jit {

std::vector<std::string> with_one_standard(std::vector<std::string> options) {
  const auto names_a_standard = [](std::string_view option) {
    return option.starts_with("-std=") || option.starts_with("--std=");
  };
  const size_t older = std::erase_if(options, [&](std::string_view option) {
    constexpr std::array kOlder{"++98", "++03", "++0x", "++11", "++1y", "++14"};
    return names_a_standard(option) &&
           std::ranges::any_of(kOlder, [&](const char* year) { return option.ends_with(year); });
  });
  if (older > 0) options.emplace_back("-Dregister=");  // C++17 dropped the keyword.
  auto earlier = std::ranges::count_if(options, names_a_standard) - 1;
  std::erase_if(options,
                [&](std::string_view option) { return names_a_standard(option) && earlier-- > 0; });
  // Clang's front end knows only the form with one dash, and NVRTC knows both.
  for (std::string& option : options) {
    if (option.starts_with("--std=")) option.erase(0, 1);
  }
  return options;
}

std::vector<std::string> preprocessor_options(const std::vector<std::string>& options) {
  std::vector<std::string> kept;
  for (const std::string& option : options) {
    if (option.starts_with("-D") || option.starts_with("-U") || tree_option(option)) {
      kept.push_back(option);
    } else if (option.starts_with("--define-macro=")) {
      kept.push_back("-D" + option.substr(option.find('=') + 1));
    }
  }
  return kept;
}

}  // namespace ds_jit::jit
