#include "jit/nvrtc.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "jit/nvrtc_executable/protocol.h"
#include "jit/nvrtc_tree.h"
#include "jit/options.h"
#include "jit/signature.h"
#include "jit/team_rehearsal.h"
#include "platform/files.h"
#include "platform/log.h"

namespace ds_jit::jit {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSourceFile = "ds_jit_main.cu";

struct Offer {
  Target target;
  int distance = 0;
};

// `offer` gives a library's best target, or nothing if it has none.
NvrtcChoice choose(std::span<const fs::path> libraries, const Nvrtc::Setup& setup,
                   const std::string& wanted,
                   const std::function<std::optional<Offer>(const Nvrtc&)>& offer) {
  NvrtcChoice best;
  int best_distance = std::numeric_limits<int>::max();
  std::string reasons;
  for (const fs::path& path : libraries) {
    try {
      const auto nvrtc = std::make_shared<const Nvrtc>(path, setup);
      const auto offered = offer(*nvrtc);
      if (!offered) {
        fail<UnavailableError>("it is NVRTC {}, for {}", nvrtc->version().text(),
                               join(nvrtc->architectures(), " ", [](int level) {
                                 return Target{.kind = Target::Kind::kCubin, .level = level}.name();
                               }));
      }
      if (offered->distance < best_distance) {
        best = {.compiler = nvrtc, .target = offered->target};
        best_distance = offered->distance;
      }
      if (best_distance == 0) break;
    } catch (const UnavailableError& error) {
      reasons += format_text(" Tried {}: {}.", to_utf8(path), error.what());
    }
  }
  if (best.compiler) return best;
  fail<UnavailableError>(
      "found no NVRTC that compiles for {}.{} Install a CUDA build of torch that supports it, run "
      "`pip install 'ds-jit[nvrtc]'`, or set DS_JIT_NVRTC to the library's path.",
      wanted, reasons);
}

bool lacks_a_cuda_header(std::string_view log) {
  constexpr std::array kStarts{"cuda",    "cub/",
                               "curand",  "cuComplex",
                               "crt/",    "nv/",
                               "thrust/", "cooperative_groups",
                               "mma.h",   "math_constants",
                               "vector_", "device_",
                               "sm_"};
  return std::ranges::any_of(kStarts, [&](const char* start) {
    return contains(log, std::string("source file \"") + start);
  });
}

// NVRTC prefers a header in memory even to a file beside the including one, and the parts of
// cooperative groups include each other by names as common as "helpers.h".
std::string hidden_header_hint(const Source& source, const std::vector<fs::path>& folders) {
  if (folders.empty() || !contains(source.text, "cooperative_groups")) return "";
  for (const auto& [name, text] : source.headers) {
    if (platform::file_info(folders.front() / "cooperative_groups/details" /
                            path_from_utf8(name))) {
      return format_text("headers['{}'] hides a header of cooperative groups; rename it.", name);
    }
  }
  return "";
}

// A cubin for sm_90 runs on no other architecture, so it loses nothing by being built as sm_90a.
Target with_own_instructions(Target target, CudaVersion version) {
  if (target.name() == "sm_90" && version.major >= 12) target.suffix = 'a';
  return target;
}

}  // namespace

Binary Nvrtc::compile(const Job& job, const Target& target) const {
  Binary binary = compile_as_it_is(job, target);
  const Signature parameters = parse_signature(binary.signature);
  if (parameters.empty() || parameters.front().passing != Passing::kTeam) return binary;
  Target as_ptx = target;
  as_ptx.kind = Target::Kind::kPtx;
  const auto [obstacle, counts_on_its_threads] =
      Rehearsal::of(compile_as_it_is(Rehearsal::job_for(job), as_ptx));
  if (!obstacle) return binary;
  if (counts_on_its_threads) {
    fail<CompileError>(
        "{} in {} works with threadIdx or its warp, and also {}. Or else make it a __global__ "
        "function, where CUDA's rules hold",
        job.kernel, job.source.name, *obstacle);
  }
  log::warn(format_text("{} in {} runs slowly on a GPU, with one thread for each team, since it {}",
                        job.kernel, job.source.name, *obstacle));
  Job alone = job;
  alone.source.options.emplace_back("-DDS_JIT_DETAIL_TEAM_OF_ONE");
  return compile_as_it_is(alone, target);
}

Binary Nvrtc::compile_as_it_is(const Job& job, const Target& target) const {
  const bool is_shipped = job.source.has_all_headers;
  std::vector<std::string> options = with_one_standard(job.source.options);
  // NVRTC's own cache starts the driver, and hides the diagnostics of a repeated compile.
  if (version() >= CudaVersion{.major = 12, .minor = 9}) options.emplace_back("--no-cache");
  // Shipped kernels use neither textures nor the device runtime, whose declarations take time.
  if (is_shipped && version() >= CudaVersion{.major = 12, .minor = 4}) {
    options.emplace_back("--minimal");
  }
  if (!is_shipped) options.emplace_back("--ptxas-options=-v");  // For Properties.
  const bool may_need_headers = setup_.header_folders && !is_shipped;
  const auto folders =
      may_need_headers ? setup_.header_folders(version().major) : std::vector<fs::path>();
  std::optional<NvrtcTree> tree;
  if (NvrtcTree::is_needed_for(job.source)) tree.emplace(job, take_tree_options(options), folders);
  // Headers on disk include their siblings. The child works in one of their folders, so this
  // process's working directory still stays out of the compile.
  if (tree || !folders.empty()) std::erase(options, kNoSourceInclude);

  namespace key = nvrtc_protocol;
  Files request = tree ? tree->in_memory : job.source.headers;
  request[key::kLibrary] = to_utf8(path_);
  request[key::kTarget] = (is_shipped ? with_own_instructions(target, version()) : target).name();
  request[key::kOptions] = join(options, "\n");
  request[key::kHeaderFolders] = join(tree ? tree->folders : folders, "\n", to_utf8);
  request[key::kSource] = job.translation_unit();
  request[key::kSourcePath] = tree ? to_utf8(tree->source_folder / kSourceFile) : kSourceFile;

  const auto result = setup_.process.run({}, pack_files(request));
  if (result.end == platform::ProcessResult::End::kSucceeded) return key::decode(result.output);
  const std::string& log = result.errors;
  const std::string advice = lacks_a_cuda_header(log) ? how_to_get_headers() : "";
  fail_to_compile(job, target, log + advice + hidden_header_hint(job.source, folders));
}

std::string Nvrtc::how_to_get_headers() const {
  const int major = version().major;
  const std::string packages =
      major >= 13 ? format_text("\"cuda-toolkit[cudart,cccl,crt,curand]=={}.*\"", version().text())
                  : format_text(
                        "nvidia-cuda-runtime-cu{0} nvidia-cuda-cccl-cu{0} nvidia-cuda-nvcc-cu{0} "
                        "nvidia-curand-cu{0}",
                        major);
  return format_text("For CUDA {}'s own headers, run `pip install {}`.", major, packages);
}

NvrtcChoice choose_nvrtc(std::span<const fs::path> libraries, const Nvrtc::Setup& setup,
                         const Machine& gpu) {
  const auto wanted =
      format_text("{} under a CUDA {} driver", gpu.target.name(), gpu.driver.text());
  return choose(libraries, setup, wanted, [&](const Nvrtc& nvrtc) {
    std::optional<Offer> best;
    for (const int level : nvrtc.architectures()) {
      for (const auto kind : {Target::Kind::kCubin, Target::Kind::kPtx}) {
        const Target target{.kind = kind, .level = level};
        const auto distance = gpu.distance(target, nvrtc.name());
        if (distance && (!best || *distance < best->distance)) best = Offer{target, *distance};
      }
    }
    return best;
  });
}

NvrtcChoice choose_nvrtc(std::span<const fs::path> libraries, const Nvrtc::Setup& setup,
                         const Target& target) {
  std::set<int> others;
  try {
    return choose(libraries, setup, target.name(), [&](const Nvrtc& nvrtc) {
      others.insert(nvrtc.architectures().begin(), nvrtc.architectures().end());
      return others.contains(target.level) ? std::optional(Offer{target}) : std::nullopt;
    });
  } catch (const UnavailableError&) {
    if (others.empty()) throw;
    fail<UnknownArchitectureError>(
        "no NVRTC here knows {}; choose from {}, or set DS_JIT_NVRTC to another release",
        target.name(),
        join(others, ", ", [](int level) { return format_text("{}.{}", level / 10, level % 10); }));
  }
}

NvrtcChoice choose_nvrtc(std::span<const fs::path> libraries, const Nvrtc::Setup& setup) {
  return choose(libraries, setup, "any GPU", [](const Nvrtc& nvrtc) {
    return Offer{{.kind = Target::Kind::kPtx, .level = std::ranges::max(nvrtc.architectures())}};
  });
}

}  // namespace ds_jit::jit
