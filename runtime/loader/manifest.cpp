#include "runtime/loader/manifest.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "jit/options.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/request.h"

namespace ds_jit::runtime {
namespace {

// Each line is a digest and the names for it, between tabs.
constexpr const char* kManifestFile = "included/manifest";

constexpr int kNewestGpu = 120;
constexpr std::array kOlderGpus{60, 61, 70, 75, 80, 86, 87, 89, 90, 100, 103};

class Answerer final : public jit::Compiler {
 public:
  explicit Answerer(std::function<std::string()> answer) : answer_(std::move(answer)) {}

  [[nodiscard]] std::string name() const override { return "clang"; }
  [[nodiscard]] jit::Binary compile(const jit::Job& /*job*/,
                                    const jit::Target& /*target*/) const override {
    return {.bytes = answer_()};
  }

 private:
  std::function<std::string()> answer_;
};

jit::Job manifest_job(std::string name, std::string_view digest,
                      std::function<std::string()> answer) {
  const jit::CompilerChoice choice{std::make_shared<Answerer>(std::move(answer))};
  return {.style = jit::Style::kForeign,
          .source = {.name = std::move(name)},
          .kernel = "computed includes",
          .glue = format_text("// The headers that macros name\n{}", digest),
          .own_compiler = [choice](const auto&...) { return jit::CompilerChoice(choice); }};
}

std::string digest_of(const jit::Source& source, std::string_view language) {
  const std::string options = join(source.options, "\n");
  std::vector<std::string_view> texts{language, source.text, options};
  for (const jit::Files* files : {&source.defines, &source.headers}) {
    for (const auto& [name, text] : *files) texts.insert(texts.end(), {name, text});
    texts.emplace_back();
  }
  return cache::digest(texts);
}

jit::Job note_of_numbered(const jit::Source& source) {
  jit::Source texts{.text = source.text, .headers = source.headers};
  std::erase_if(texts.headers,
                [](auto& file) { return !file.first.starts_with(jit::kTreeFolder); });
  return manifest_job(source.name, digest_of(texts, "numbered"), [] { return "numbered"; });
}

std::set<jit::HeaderName> computed_names(jit::Source source, const Preprocessor& preprocessor) {
  source.text = jit::instrumented(source.text);
  for (auto& [name, text] : source.headers) text = jit::instrumented(text);
  for (auto& [name, value] : source.defines) value = jit::instrumented(value);
  for (std::string& option : source.options) option = jit::instrumented(option);

  const auto names_for = [&](const jit::Target& target) {
    const auto result = preprocessor.run(source, jit::instrument_options(), target);
    // An error may be for want of the very headers, and otherwise the compile reports it.
    using enum platform::ProcessResult::End;
    if (result.end == kCrashed || result.end == kStopped) {
      fail<CompileError>("the includes of {} cannot be listed:\n{}", source.name, result.errors);
    }
    const std::vector<jit::HeaderName> names = jit::names_printed_in(result.output);
    return std::set(names.begin(), names.end());
  };
  constexpr auto kGpu = jit::Target::Kind::kCubin;
  std::set<jit::HeaderName> names = names_for({});
  if (!preprocessor.has_gpu_side) return names;
  std::set<jit::HeaderName> on_gpu = names_for({kGpu, kNewestGpu});
  if (on_gpu == names) return names;
  names.merge(on_gpu);
  for (const int level : kOlderGpus) names.merge(names_for({kGpu, level}));
  return names;
}

}  // namespace

Preprocessor preprocessor_of_programs(const Installation& installation) {
  const auto run = [&](const jit::Source& source, std::vector<std::string> options,
                       const jit::Target& target) {
    const jit::Job job = jit::Job::make(source, "k", jit::Style::kPortable, target.backend());
    options.insert(options.end(), {"-triple", "x86_64-unknown-linux-gnu", "-std=c++17"});
    if (target.backend() == jit::Backend::kCuda) {  // Clang stands in for NVRTC.
      options.insert(options.end(), {"-undef", "-D__CUDACC__", "-D__CUDACC_RTC__", "-D__NVCC__",
                                     format_text("-D__CUDA_ARCH__={}0", target.level)});
    } else {
      options.emplace_back("-fgnuc-version=4.2.1");
    }
    std::ranges::move(jit::preprocessor_options(source.options), std::back_inserter(options));
    return clang_of(installation).run(options, job.source.headers, job.translation_unit());
  };
  return {.language = "a program", .run = run};
}

jit::Source complete_source(Loader& loader, jit::HeaderTree& tree,
                            const Preprocessor& preprocessor) {
  jit::Source source = tree.source();
  std::string manifest;
  // A header that a macro names may name further ones so.
  for (bool has_grown = tree.has_computed_names(); has_grown;) {
    const std::string digest = digest_of(source, preprocessor.language);
    const jit::Job job = manifest_job(source.name, digest, [&] {
      const auto names = computed_names(source, preprocessor);
      return format_text("{}\t{}", digest, join(names, "\t", &jit::HeaderName::spelling));
    });
    std::string line;
    try {
      line = loader.fetch(job, jit::Machine{}).binary;
    } catch (const CacheMissError&) {
      break;  // The miss of the source itself explains more.
    }
    std::vector<jit::HeaderName> names;
    for (const std::string& word : split(line, "\t")) {
      if (const auto name = jit::HeaderName::parse(word)) names.push_back(*name);
    }
    manifest += line + "\n";
    has_grown = tree.add(names);
    if (has_grown) source = tree.source();
  }
  if (!manifest.empty()) source.headers[kManifestFile] = manifest;
  return source;
}

std::vector<jit::Job> manifest_jobs_of(const cache::Request& request) {
  const auto field = [&](std::string_view tag) {
    const auto found = std::ranges::find(request, tag, &cache::Field::tag);
    return found == request.end() ? "" : found->value;
  };
  std::vector<jit::Job> jobs;
  for (const std::string& line : split(field(format_text("header {}", kManifestFile)), "\n")) {
    jobs.push_back(
        manifest_job(field("name"), line.substr(0, line.find('\t')), [line] { return line; }));
  }
  if (!field("header included/0.h").empty()) {
    const jit::Source source = job_of(request).source;
    jobs.insert(jobs.end(), {note_of_numbered({.name = source.name}), note_of_numbered(source)});
  }
  return jobs;
}

bool is_noted_as_numbered(const Loader& loader, const jit::Source& source) {
  const auto request = request_for(note_of_numbered(source), loader.installation().abi_tag());
  return !cache::Cache(loader.settings().layers).candidates(cache::key_of(request)).empty();
}

bool is_lost_to_rewriting(const jit::Source& source) {
  constexpr std::string_view kRewritten = R"(("ds_jit/kernel.h"))";
  const auto has_it = [&](const auto& file) { return contains(file.second, kRewritten); };
  return contains(source.text, kRewritten) || std::ranges::any_of(source.headers, has_it);
}

}  // namespace ds_jit::runtime
