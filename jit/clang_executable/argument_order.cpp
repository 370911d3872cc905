// Adds `-mllvm -arguments-from-the-right`, with which Clang evaluates a call's arguments in GCC's
// order. It can, since Microsoft's ABI needs that, but has no flag for it. The linker's --wrap
// sends its calls of CodeGenFunction::EmitCallArgs here. That class's header is not installed.

#include <llvm/Support/CommandLine.h>

namespace {

const llvm::cl::opt<bool> kFromTheRight("arguments-from-the-right");

}  // namespace

struct Range {
  const void *begin, *end;
};
constexpr int kUnspecifiedOrder = 0, kRightToLeft = 2;  // Of Clang's EvaluationOrder.

extern "C" {

using Emit = void(void* self, void* list, void* prototype, Range arguments, void* callee,
                  unsigned skipped, int order);
Emit emit_in_clangs_order asm("__real_" EMIT_CALL_ARGS);
Emit emit_in_chosen_order asm("__wrap_" EMIT_CALL_ARGS);

void emit_in_chosen_order(void* self, void* list, void* prototype, Range arguments, void* callee,
                          unsigned skipped, int order) {
  if (kFromTheRight && order == kUnspecifiedOrder) order = kRightToLeft;
  emit_in_clangs_order(self, list, prototype, arguments, callee, skipped, order);
}
}
