// Adds `-mllvm -arguments-from-the-right`, with which Clang evaluates a call's arguments in GCC's
// order. It has no flag for that, so the linker's --wrap sends three methods of its CodeGenFunction
// here. That class's header is not installed, and CMakeLists.txt has the methods' names.

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/Basic/Builtins.h>
#include <llvm/Support/CommandLine.h>

#include <array>

namespace argument_order {

struct Range {
  const void *begin, *end;
};
using EmitArguments = void(void* self, void* list, void* prototype, Range arguments, void* callee,
                           unsigned skipped, int order);
EmitArguments emit_arguments asm("__real_" EMIT_ARGUMENTS);
EmitArguments emit_arguments_in_order asm("__wrap_" EMIT_ARGUMENTS);

// These two also have a structure on the stack, which a tail call passes on.
using EmitOperator = void*(void* result, void* self, const clang::CXXOperatorCallExpr* call,
                           const clang::CXXMethodDecl* method, void* instruction, void* unused);
EmitOperator emit_operator asm("__real_" EMIT_OPERATOR);
EmitOperator emit_operator_in_order asm("__wrap_" EMIT_OPERATOR);
using EmitBuiltin = void*(void* result, void* self, clang::GlobalDecl function, unsigned builtin,
                          const clang::CallExpr* call);
EmitBuiltin emit_builtin asm("__real_" EMIT_BUILTIN);
EmitBuiltin emit_builtin_in_order asm("__wrap_" EMIT_BUILTIN);

void* emit_expression(void* result, void* self, const clang::Expr* any) asm(EMIT_EXPRESSION);

namespace {

using namespace clang;

const llvm::cl::opt<bool> kFromTheRight("arguments-from-the-right");

constexpr int kUnspecifiedOrder = 0, kRightToLeft = 2;  // Of Clang's EvaluationOrder.

llvm::SmallVector<Expr*> arguments_of(const CallExpr& call) {
  return llvm::to_vector(const_cast<CallExpr&>(call).arguments());
}

// C++ has the left operand of these evaluated first.
constexpr std::array kOrderedOperators{OO_Call,      OO_Subscript, OO_LessLess, OO_GreaterGreater,
                                       OO_ArrowStar, OO_AmpAmp,    OO_PipePipe, OO_Comma};

// Clang evaluates a member operator's object last only for an assignment, so the call poses as one.
const CXXOperatorCallExpr* with_object_last(const CXXOperatorCallExpr* call, ASTContext& context) {
  if (call->isAssignmentOp() || llvm::is_contained(kOrderedOperators, call->getOperator())) {
    return call;
  }
  return CXXOperatorCallExpr::Create(context, OO_PlusEqual, const_cast<Expr*>(call->getCallee()),
                                     arguments_of(*call), call->getType(), call->getValueKind(),
                                     call->getOperatorLoc(), call->getFPFeatures());
}

// Each built-in function, such as `pow`, evaluates its own arguments. This gives an expression that
// evaluates them first and then makes the call, or null if their order cannot matter.
const Expr* with_arguments_first(const CallExpr* call, ASTContext& context) {
  const auto is_scalar = [](const Expr* each) {
    return each->isPRValue() && !each->getType()->isRecordType();
  };
  const auto varies = [&](Expr* each) { return is_scalar(each) && !each->isEvaluatable(context); };
  const auto acts = [&](Expr* each) { return each->HasSideEffects(context) && varies(each); };
  llvm::SmallVector<Expr*> arguments = arguments_of(*call);
  if (!is_scalar(call) || llvm::none_of(arguments, acts)) return nullptr;
  if (llvm::count_if(arguments, varies) < 2) return nullptr;

  llvm::SmallVector<Expr*> steps;
  for (Expr*& each : llvm::reverse(arguments)) {
    if (!varies(each)) continue;
    each = new (context)
        OpaqueValueExpr(each->getExprLoc(), each->getType(), VK_PRValue, OK_Ordinary, each);
    steps.push_back(each);
  }
  steps.push_back(CallExpr::Create(context, const_cast<Expr*>(call->getCallee()), arguments,
                                   call->getType(), VK_PRValue, call->getRParenLoc(),
                                   call->getFPFeatures()));
  return PseudoObjectExpr::Create(context, const_cast<CallExpr*>(call), steps, steps.size() - 1);
}

}  // namespace

void emit_arguments_in_order(void* self, void* list, void* prototype, Range arguments, void* callee,
                             unsigned skipped, int order) {
  if (kFromTheRight && order == kUnspecifiedOrder) order = kRightToLeft;
  emit_arguments(self, list, prototype, arguments, callee, skipped, order);
}

void* emit_operator_in_order(void* result, void* self, const CXXOperatorCallExpr* call,
                             const CXXMethodDecl* method, void* instruction, void* unused) {
  if (kFromTheRight) call = with_object_last(call, method->getASTContext());
  [[clang::musttail]] return emit_operator(result, self, call, method, instruction, unused);
}

void* emit_builtin_in_order(void* result, void* self, GlobalDecl function, unsigned builtin,
                            const CallExpr* call) {
  ASTContext& context = function.getDecl()->getASTContext();
  // GCC treats the generic ones, such as __builtin_add_overflow, as operators and not as calls.
  if (kFromTheRight && !context.BuiltinInfo.hasCustomTypechecking(builtin)) {
    const Expr* ordered = with_arguments_first(call, context);
    if (ordered != nullptr) return emit_expression(result, self, ordered);
  }
  [[clang::musttail]] return emit_builtin(result, self, function, builtin, call);
}

}  // namespace argument_order
