#include "extension/compile/front_end.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "extension/compile/missing_typename.h"
#include "extension/compile/spelling.h"

namespace ds_jit::extension {
namespace {

constexpr const char* kPreambleName = "ds_jit_preamble.cpp";
constexpr const char* kPrecompiledFile = "ds_jit/preamble.pch";

// The headers that are worth precompiling, the largest first, and others that include each.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kCostlyHeaders{{
    {"torch/extension.h", "torch/python.h"},
    {"torch/all.h", "torch/script.h torch/serialize/tensor.h torch/torch.h"},
    {"torch/types.h", ""},
    {"ATen/ATen.h", ""},
}};

// Those before anything else in the text, which therefore cannot change what they declare.
std::vector<std::string> leading_includes(std::string_view text) {
  std::vector<std::string> names;
  const auto skip_past = [&](std::string_view end) {
    text.remove_prefix(std::min(text.find(end, 2), text.size() - end.size()) + end.size());
  };
  while (!(text = trim(text)).empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (text.starts_with("/*")) {
      skip_past("*/");
      continue;
    }
    const std::vector<std::string> words = split(line, " \t\r<>\"");
    const bool is_include = words.size() > 1 && words[0] == "#include";
    const bool is_idle = line.starts_with("//") || line.starts_with("#line ");
    if (trim(line).ends_with('\\') || !(is_include || is_idle)) break;
    if (is_include) names.push_back(words[1]);
    skip_past("\n");
  }
  return names;
}

// A header of the author's may define a macro that torch's headers test, so the search ends there.
std::string_view costly_header_of(const jit::Source& source) {
  std::vector<std::string> names = leading_includes(source.text);
  const auto is_authors = [&](const std::string& name) {
    const auto is_it = [&](const auto& file) { return ("/" + file.first).ends_with("/" + name); };
    return contains(name, "..") || std::ranges::any_of(source.headers, is_it);
  };
  names.erase(std::ranges::find_if(names, is_authors), names.end());
  for (const auto& [header, includers] : kCostlyHeaders) {
    const auto gives_it = [&](const std::string& name) {
      return name == header || std::ranges::count(split(includers, " "), name) > 0;
    };
    if (std::ranges::any_of(names, gives_it)) return header;
  }
  return "";
}

std::string precompile(const Tools& tools, const Pass& pass, Options flags, std::string preamble) {
  // No header looks at the extension's name, so one result serves them all.
  std::erase_if(
      flags, [](const std::string& flag) { return flag.starts_with("-DTORCH_EXTENSION_NAME="); });
  jit::take_tree_options(flags);
  flags.insert(flags.end(), {"-emit-pch", "-fpch-instantiate-templates"});
  const jit::Job job{.backend = pass.target.backend(),
                     .source = {.name = "precompiled", .options = flags},
                     .kernel = "headers",
                     .glue = "// Precompiled headers\n" + preamble + tools.stamp_of_headers()};
  const auto make = [&] {
    return jit::Binary{.bytes = tools.clang(flags, {}, preamble, kPreambleName)};
  };
  return tools.intermediate(job, pass.target, make).binary;
}

Options flags_of(const Tools& tools, const Pass& pass) {
  if (pass.is_cuda) tools.require_cuda();
  Options flags = front_end_flags(pass);
  std::ranges::move(tools.system_folders(), std::back_inserter(flags));
  return flags;
}

std::string preamble_of(const Pass& pass) {
  return format_text("{}#include <ds_jit/extension/prelude.h>\n",
                     pass.is_cuda ? "#include <ds_jit/extension/cuda_language.h>\n" : "");
}

std::string preamble_with(const Pass& pass, std::string_view costly_header) {
  const bool has_one = !costly_header.empty();
  return preamble_of(pass) + (has_one ? format_text("#include <{}>\n", costly_header) : "");
}

}  // namespace

void precompile_for(const Tools& tools, const Pass& pass) {
  if (!tools.keeps_intermediates()) return;
  precompile(tools, pass, flags_of(tools, pass),
             preamble_with(pass, costly_header_of(pass.source)));
}

Options standards_to_try(const Options& options) {
  for (const std::string& option : std::views::reverse(options)) {
    if (option.starts_with("-std=")) return {option};
  }
  return {"-std=c++17", "-std=c++20"};
}

std::string run_pass(const Tools& tools, const Pass& pass, const Options& action,
                     jit::Files files) {
  const jit::Source& source = pass.source;
  Options flags = flags_of(tools, pass);
  std::string preamble = preamble_of(pass);
  const std::string_view costly = costly_header_of(source);
  if (tools.keeps_intermediates() && (pass.is_cuda || !costly.empty())) {
    preamble = preamble_with(pass, costly);
    files[jit::Clang::main_file(kPreambleName)] = preamble;
    files[kPrecompiledFile] = precompile(tools, pass, flags, std::exchange(preamble, ""));
    // Its key stands for Clang's own check, which would refuse it for another extension's name.
    flags.insert(flags.end(),
                 {"-include-pch", tools.path_of(kPrecompiledFile), "-fno-validate-pch"});
  }
  flags.insert(flags.end(), action.begin(), action.end());

  const auto for_clang = [&](const std::string& text) {
    if (!pass.is_cuda) return text;
    const bool is_for_gpu = pass.target.backend() == jit::Backend::kCuda;
    return in_clangs_spelling(is_for_gpu ? text : with_kernels_discarded(text));
  };
  for (const auto& [name, text] : source.headers) files[name] = for_clang(text);
  // Clang names what registers relocatable code after the file, and two such must not clash.
  const std::string main_name = cache::digest({source.name, source.text}) + ".cpp";
  std::string main = format_text("{}#line 1 {}\n{}\n\n", preamble, string_literal(source.name),
                                 for_clang(source.text));
  while (true) {
    auto result = tools.try_clang(flags, files, main, main_name);
    if (result.end == platform::ProcessResult::End::kSucceeded) return std::move(result.output);
    bool is_mended = pass.is_cuda && add_missing_typename(main, result.errors);
    for (const auto& [name, text] : source.headers) {
      is_mended |= pass.is_cuda && add_missing_typename(files[name], result.errors);
    }
    if (!is_mended) throw CompileError(result.errors);
  }
}

runtime::Preprocessor preprocessor_of(const Environment& environment, bool is_cuda) {
  const auto run = [&environment, is_cuda](const jit::Source& source, const Options& action,
                                           const jit::Target& target) {
    const Tools tools(environment, [&] { environment.loader().installation().check_interrupt(); });
    const Pass pass{source, is_cuda, standards_to_try(source.options).front(), target};
    Options flags = flags_of(tools, pass);
    flags.insert(flags.end(), action.begin(), action.end());
    return tools.try_clang(std::move(flags), source.headers, preamble_of(pass) + source.text,
                           "ds_jit_main.cpp");
  };
  return {.language = is_cuda ? "CUDA" : "C++", .has_gpu_side = is_cuda, .run = run};
}

}  // namespace ds_jit::extension
