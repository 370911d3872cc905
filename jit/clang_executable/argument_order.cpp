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
enum class Order : int { kUnspecified, kFromTheLeft, kFromTheRight };

extern "C" {

using Emit = void(void* self, void* list, void* prototype, Range arguments, void* callee,
                  unsigned skipped, Order order);
Emit emit_in_clangs_order asm("__real_" EMIT_CALL_ARGS);
Emit emit_in_chosen_order asm("__wrap_" EMIT_CALL_ARGS);

void emit_in_chosen_order(void* self, void* list, void* prototype, Range arguments, void* callee,
                          unsigned skipped, Order order) {
  if (kFromTheRight && order == Order::kUnspecified) order = Order::kFromTheRight;
  emit_in_clangs_order(self, list, prototype, arguments, callee, skipped, order);
}
}
