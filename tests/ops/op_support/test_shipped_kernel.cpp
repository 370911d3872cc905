// What follows from a kernel's declaration: its variants, its architectures and its key.

#include "base/text.h"
#include "jit/kernel_files.h"
#include "kernels_src/ops/quantization/arguments.h"
#include "runtime/loader/request.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/op_support/prewarm_plan.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime {
namespace {

const Op op_for_hopper{.name = "for_hopper"};

const ShippedKernel kernel_for_hopper({.file = "ops/quantization/dequantize.cu",
                                       .function = "quantization::dequantize_packed",
                                       .variants = each_of({DType::kFloat16}, {8, 4}),
                                       .ops = {&op_for_hopper},
                                       .least_architecture = 90});

struct Declarations : testing::OpTest {
  Declarations() : OpTest(op_for_hopper) {}

  void launch_with(int bits) {
    launch(host, kernel_for_hopper.on(kGpu, {DType::kFloat16, bits}), kGpu, in_blocks(1, 32),
           ds_jit::quantization::Dequantization{});
  }
};

std::map<std::string, std::string> headers_in_key_of(const KernelVariant& variant) {
  constexpr std::string_view kTag = "header ";
  std::map<std::string, std::string> headers;
  for (const auto& [tag, text] : request_for(variant.job(), "test")) {
    if (tag.starts_with(kTag)) headers[tag.substr(kTag.size())] = text;
  }
  return headers;
}

// From the repository rather than the embedded copy, and however the directive is spaced.
void gather_included(const std::string& text, const jit::Files& standard, jit::Files& found) {
  for (std::string line : split(text, "\n")) {
    std::erase(line, ' ');
    if (!line.starts_with("#include")) continue;
    const size_t start = line.find_first_of("<\"") + 1;
    const std::string name = line.substr(start, line.find_first_of(">\"", start) - start);
    if (found.contains(name)) continue;
    const std::filesystem::path folder =
        name.starts_with("ds_jit/") ? REPOSITORY "/kernels_src/include" : REPOSITORY;
    found[name] =
        name.find('/') == std::string::npos ? standard.at(name) : testing::read_file(folder / name);
    gather_included(found[name], standard, found);
  }
}

TEST_CASE_FIXTURE(Declarations,
                  "a number among the template arguments picks its own instantiation") {
  CHECK(kernel_for_hopper.variants()[1].name() ==
        "ds_jit::quantization::dequantize_packed<ds_jit::half, 4>");
  for (const int bits : {8, 4}) {
    launch_with(bits);
    CHECK(take_one("dequantize_packed").variant == format_text("float16/{}", bits));
  }
  CHECK_REFUSED(Error, "is not declared for float16/2", launch_with(2));
}

TEST_CASE_FIXTURE(Declarations, "a kernel refuses a GPU below its least architecture") {
  CHECK(kernel_for_hopper.runs_on(kGpu));
  driver.capability[kGpu.index] = 100;
  CHECK(kernel_for_hopper.runs_on(kGpu));
  driver.capability[kGpu.index] = 89;
  CHECK_FALSE(kernel_for_hopper.runs_on(kGpu));
  CHECK(copy_kernel.runs_on(kGpu));
  CHECK_REFUSED(UnavailableError, "needs compute capability 9.0, and cuda:1 is sm_89",
                launch_with(8));
}

TEST_CASE("prewarming leaves out the targets that a kernel does not run on") {
  std::vector<jit::Machine> machines;
  for (const char* name : {"x86-64-v3", "sm_80", "sm_89", "sm_90", "sm_100"}) {
    machines.push_back({jit::Target::from_name(name).value(), jit::CudaVersion::any()});
  }
  const auto targets_for = [&](const Op& op) {
    PrewarmPlan plan(machines, "test");
    plan.add(op);
    return join(plan.tasks(), " ", [](const auto& task) { return task.machine.target.name(); });
  };
  CHECK(targets_for(op_for_hopper) == "sm_90 sm_100 sm_90 sm_100");
  CHECK(targets_for({.borrowed = {{&kernel_for_hopper, {DType::kFloat16, 4}}}}) == "sm_90 sm_100");
  CHECK(targets_for({.borrowed = {{&copy_kernel}}}) == "sm_80 sm_89 sm_90 sm_100");
}

TEST_CASE("a shipped kernel's key holds exactly the headers that it includes") {
  for (const ShippedKernel& kernel : ShippedKernel::all()) {
    const KernelDeclaration& declaration = kernel.declaration();
    const std::string path = format_text("{}/kernels_src/{}", REPOSITORY, declaration.file);
    const bool on_gpu = declaration.backend() == jit::Backend::kCuda;
    jit::Files included;
    gather_included(
        format_text("#include <{}>\n{}", on_gpu ? jit::kSignatureHeader : jit::kEntryHeader,
                    testing::read_file(path)),
        jit::provided_headers(declaration.backend()), included);
    CHECK_MESSAGE(headers_in_key_of(kernel.variants()[0]) == included, path);
  }
  const auto of_copy = headers_in_key_of(copy_kernel.variants()[0]);
  CHECK(of_copy.contains("kernels_src/common/shapes.h"));  // Only by way of words.h.
  CHECK_FALSE(of_copy.contains("kernels_src/common/packet.h"));
}

}  // namespace
}  // namespace ds_jit::runtime
