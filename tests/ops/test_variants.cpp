// Holds the ops' declarations against what their tests launched, so it runs after all of those.

#include "tests/support/op_test.h"

namespace ds_jit::testing {
namespace {

TEST_CASE("every GPU variant that an op declares is launched by a test of that op" *
          doctest::test_suite("after the others")) {
  std::set<const runtime::Op*> ops;
  for (const runtime::ShippedKernel& kernel : runtime::ShippedKernel::all()) {
    ops.insert(kernel.declaration().ops.begin(), kernel.declaration().ops.end());
  }
  REQUIRE_FALSE(ops.empty());
  for (const runtime::Op* op : ops) {
    for (const runtime::KernelVariant* variant : op->kernels(jit::Backend::kCuda)) {
      CHECK_MESSAGE(OpTest::launched().contains({op, variant}),
                    format_text("no test of {} launches {}", op->name, variant->name()));
    }
  }
}

}  // namespace
}  // namespace ds_jit::testing
