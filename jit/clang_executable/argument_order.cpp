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

void emit_variable(void* self, const clang::VarDecl& variable) asm(EMIT_VARIABLE);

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

// Emits a local variable that holds `value`, and gives an expression that reads it.
Expr* evaluated_now(void* self, Expr* value, FunctionDecl* scope) {
  ASTContext& context = scope->getASTContext();
  const QualType type = value->getType();
  const SourceLocation place = value->getExprLoc();
  auto* variable = VarDecl::Create(context, scope, place, place, nullptr, type, nullptr, SC_Auto);
  variable->setInit(value);
  emit_variable(self, *variable);
  auto* name = new (context) DeclRefExpr(context, variable, false, type, VK_LValue, place);
  return ImplicitCastExpr::Create(context, type, CK_LValueToRValue, name, nullptr, VK_PRValue, {});
}

// Each built-in function, such as `pow`, evaluates its own arguments, so it is given their values.
const CallExpr* with_evaluated_arguments(void* self, const CallExpr* call, FunctionDecl* builtin) {
  const ASTContext& context = builtin->getASTContext();
  const auto varies = [&](const Expr* each) {
    return each->isPRValue() && !each->getType()->isRecordType() && !each->isEvaluatable(context);
  };
  const auto has_effects = [&](const Expr* each) { return each->HasSideEffects(context); };
  llvm::SmallVector<Expr*> arguments = arguments_of(*call);
  if (llvm::none_of(arguments, has_effects) || llvm::count_if(arguments, varies) < 2) return call;
  for (Expr*& each : llvm::reverse(arguments)) {
    if (varies(each)) each = evaluated_now(self, each, builtin);
  }
  return CallExpr::Create(context, const_cast<Expr*>(call->getCallee()), arguments, call->getType(),
                          call->getValueKind(), call->getRParenLoc(), call->getFPFeatures());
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
  // The first argument of this one must remain a call.
  if (kFromTheRight && builtin != Builtin::BI__builtin_call_with_static_chain) {
    call = with_evaluated_arguments(self, call,
                                    const_cast<Decl*>(function.getDecl())->getAsFunction());
  }
  [[clang::musttail]] return emit_builtin(result, self, function, builtin, call);
}

}  // namespace argument_order
