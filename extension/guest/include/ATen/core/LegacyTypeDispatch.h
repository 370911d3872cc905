// The guards with which an operator's kernel for autograd calls the operator's other kernels.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

namespace at {

struct AutoDispatchBelowAutograd : private ds_jit::extension::Scope {
  AutoDispatchBelowAutograd() : Scope("below_autograd") {}
};

struct AutoNonVariableTypeMode : AutoDispatchBelowAutograd {
  AutoNonVariableTypeMode(bool enabled = true) { TORCH_INTERNAL_ASSERT(enabled) }
};

struct AutoDispatchBelowADInplaceOrView : AutoDispatchBelowAutograd {
 private:
  c10::impl::ExcludeDispatchKeyGuard views_{c10::DispatchKey::ADInplaceOrView};
};

}  // namespace at
