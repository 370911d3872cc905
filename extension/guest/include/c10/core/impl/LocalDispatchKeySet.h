// The guards that change which of an operator's kernels this thread reaches.
#pragma once

#include <c10/core/DispatchKeySet.h>
#include <ds_jit/extension/torch/held.h>

namespace c10::impl {

// The keys cross by name, since their numbers differ between releases of torch.
struct ExcludeDispatchKeyGuard : private ds_jit::extension::Scope {
  ExcludeDispatchKeyGuard(DispatchKey key) : Scope("excluding_key", toString(key)) {}
};

struct IncludeDispatchKeyGuard : private ds_jit::extension::Scope {
  IncludeDispatchKeyGuard(DispatchKey key) : Scope("including_key", toString(key)) {}
};

bool tls_is_dispatch_key_excluded(DispatchKey key);
bool tls_is_dispatch_key_included(DispatchKey key);
void tls_set_dispatch_key_excluded(DispatchKey key, bool wanted);
void tls_set_dispatch_key_included(DispatchKey key, bool wanted);

// Nothing defines this, so a source that uses it is refused when it is loaded.
struct LocalDispatchKeySet {
  DispatchKeySet included_, excluded_;
};
LocalDispatchKeySet tls_local_dispatch_key_set();

}  // namespace c10::impl
