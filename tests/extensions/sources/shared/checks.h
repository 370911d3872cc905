#pragma once

#define CHECK_CONTIGUOUS(x) \
  TORCH_CHECK(x.is_contiguous(), #x " of shape ", x.sizes(), " must be contiguous")
