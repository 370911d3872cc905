// The functions of ATen that are forwarded to torch by name. torch's schemas give their parameters.
#pragma once

// clang-format off

// Each is at::NAME, at::NAME_out, and the methods NAME and NAME_.
#define DS_JIT_DETAIL_ATEN_IN_PLACE(f)                                                            \
  f(abs) f(acos) f(acosh) f(add) f(addbmm) f(addcdiv) f(addcmul) f(addmm) f(addmv) f(addr)        \
  f(asin) f(asinh) f(atan) f(atan2) f(atanh) f(baddbmm) f(bitwise_and) f(bitwise_left_shift)      \
  f(bitwise_not) f(bitwise_or) f(bitwise_right_shift) f(bitwise_xor) f(ceil) f(clamp)             \
  f(clamp_max) f(clamp_min) f(clip) f(copysign) f(cos) f(cosh) f(cumprod) f(cumsum) f(digamma)    \
  f(div) f(elu) f(eq) f(erf) f(erfc) f(erfinv) f(exp) f(exp2) f(expm1) f(floor) f(floor_divide)   \
  f(fmod) f(frac) f(ge) f(gelu) f(gt) f(hardsigmoid) f(hardswish) f(hardtanh) f(hypot)            \
  f(index_add) f(index_copy) f(index_fill) f(le) f(leaky_relu) f(lerp) f(lgamma) f(log) f(log10)  \
  f(log1p) f(log2) f(logical_and) f(logical_not) f(logical_or) f(logical_xor) f(logit) f(lt)      \
  f(masked_fill) f(masked_scatter) f(mish) f(mul) f(nan_to_num) f(ne) f(neg) f(pow)               \
  f(reciprocal) f(relu) f(remainder) f(renorm) f(round) f(rsqrt) f(scatter) f(scatter_add)        \
  f(scatter_reduce) f(sgn) f(sigmoid) f(sign) f(silu) f(sin) f(sinh) f(sqrt) f(square) f(sub)     \
  f(tan) f(tanh) f(threshold) f(tril) f(triu) f(true_divide) f(trunc)

// Each is at::NAME, at::NAME_out and a method.
#define DS_JIT_DETAIL_ATEN_WITH_OUT(f)                                                            \
  f(all) f(amax) f(amin) f(any) f(argmax) f(argmin) f(bmm) f(bucketize) f(cross) f(diag) f(dot)   \
  f(fmax) f(fmin) f(gather) f(histc) f(index_select) f(inverse) f(kron) f(log_softmax)            \
  f(logaddexp) f(logsumexp) f(masked_select) f(matmul) f(maximum) f(mean) f(minimum) f(mm)        \
  f(multinomial) f(mv) f(nansum) f(nonzero) f(norm) f(outer) f(prod) f(softmax) f(softplus)       \
  f(std) f(sum) f(take) f(var) f(where)

// Each is at::NAME and a method.
#define DS_JIT_DETAIL_ATEN_PLAIN(f)                                                               \
  f(alias) f(argsort) f(as_strided) f(bernoulli) f(bincount) f(broadcast_to) f(cdist)             \
  f(clone) f(conj) f(constant_pad_nd) f(cosine_similarity) f(count_nonzero) f(det)    \
  f(detach) f(diag_embed) f(diagonal) f(diff) f(dropout) f(embedding) f(empty_like) f(expand)     \
  f(expand_as) f(flatten) f(flip) f(full_like) f(glu) f(grid_sampler) f(im2col) f(imag)           \
  f(isclose) f(isfinite) f(isinf) f(isnan) f(linalg_vector_norm) f(linear) f(log_sigmoid)         \
  f(movedim) f(mse_loss) f(narrow) f(new_empty) f(new_full) f(new_ones) f(new_zeros) f(one_hot)   \
  f(ones_like) f(pad) f(permute) f(pixel_shuffle) f(prelu) f(rand_like) f(randn_like) f(real)     \
  f(repeat) f(repeat_interleave) f(reshape) f(reshape_as) f(roll) f(rsub) f(searchsorted)         \
  f(select) f(slice) f(squeeze) f(t) f(take_along_dim) f(tensordot) f(tile) f(to) f(trace)        \
  f(transpose) f(type_as) f(unflatten) f(unfold) f(unsqueeze) f(view) f(view_as)                  \
  f(view_as_complex) f(view_as_real) f(zeros_like) f(adaptive_avg_pool2d) f(gelu_backward)        \
  f(silu_backward) f(sigmoid_backward) f(tanh_backward) f(threshold_backward)        \
  f(__and__) f(__or__) f(__xor__) f(__lshift__) f(__rshift__)

// Methods that change the tensor.
#define DS_JIT_DETAIL_ATEN_MUTATORS(f)                                                            \
  f(as_strided_) f(bernoulli_) f(copy_) f(exponential_) f(fill_) f(fill_diagonal_) f(normal_)     \
  f(random_) f(resize_) f(resize_as_) f(set_) f(squeeze_) f(t_) f(transpose_) f(uniform_)         \
  f(unsqueeze_) f(zero_)

// These return two tensors, a list of tensors, and a bool.
#define DS_JIT_DETAIL_ATEN_PAIRS(f)                                                               \
  f(aminmax) f(cummax) f(cummin) f(kthvalue) f(mode) f(sort) f(std_mean) f(topk) f(var_mean)
#define DS_JIT_DETAIL_ATEN_LISTS(f)                                                               \
  f(chunk) f(split) f(split_with_sizes) f(tensor_split) f(unbind)
#define DS_JIT_DETAIL_ATEN_TESTS(f) f(allclose) f(equal) f(is_nonzero) f(is_same_size)

// Functions with many parameters, or whose first is no tensor.
#define DS_JIT_DETAIL_ATEN_FREE(f)                                                                \
  f(arange) f(avg_pool1d) f(avg_pool2d) f(batch_norm) f(cat) f(cat_out) f(col2im) f(concat)       \
  f(conv1d) f(conv2d) f(conv3d) f(conv_transpose1d) f(conv_transpose2d) f(convolution)            \
  f(cross_entropy_loss) f(einsum) f(empty) f(empty_strided) f(eye) f(full) f(group_norm)          \
  f(hstack) f(layer_norm) f(linspace) f(max_pool1d) f(max_pool2d) f(normal) f(ones) f(rand)       \
  f(randint) f(randn) f(randperm) f(scalar_tensor) f(scaled_dot_product_attention) f(stack)       \
  f(upsample_bilinear2d) f(upsample_nearest2d) f(vstack) f(zeros)

// All the functions, through DS_JIT_DETAIL_RETURNING and DS_JIT_DETAIL_FREE_FUNCTION.
#define DS_JIT_DETAIL_FUNCTION(name) DS_JIT_DETAIL_RETURNING(Tensor, name)
#define DS_JIT_DETAIL_MUTATING(name) DS_JIT_DETAIL_RETURNING(Tensor&, name)
#define DS_JIT_DETAIL_AND_OUT(name) DS_JIT_DETAIL_FUNCTION(name) DS_JIT_DETAIL_MUTATING(name##_out)
#define DS_JIT_DETAIL_AND_IN_PLACE(name) DS_JIT_DETAIL_AND_OUT(name) DS_JIT_DETAIL_MUTATING(name##_)
#define DS_JIT_DETAIL_PAIR(name) DS_JIT_DETAIL_RETURNING(TensorPair, name)
#define DS_JIT_DETAIL_LIST(name) DS_JIT_DETAIL_RETURNING(::std::vector<Tensor>, name)
#define DS_JIT_DETAIL_TEST(name) DS_JIT_DETAIL_RETURNING(bool, name)
#define DS_JIT_DETAIL_ATEN_FUNCTIONS                      \
  DS_JIT_DETAIL_ATEN_IN_PLACE(DS_JIT_DETAIL_AND_IN_PLACE) \
  DS_JIT_DETAIL_ATEN_WITH_OUT(DS_JIT_DETAIL_AND_OUT)      \
  DS_JIT_DETAIL_ATEN_PLAIN(DS_JIT_DETAIL_FUNCTION)        \
  DS_JIT_DETAIL_ATEN_MUTATORS(DS_JIT_DETAIL_MUTATING)     \
  DS_JIT_DETAIL_ATEN_PAIRS(DS_JIT_DETAIL_PAIR)            \
  DS_JIT_DETAIL_ATEN_LISTS(DS_JIT_DETAIL_LIST)            \
  DS_JIT_DETAIL_ATEN_TESTS(DS_JIT_DETAIL_TEST)            \
  DS_JIT_DETAIL_ATEN_FREE(DS_JIT_DETAIL_FREE_FUNCTION)

// All the methods, through DS_JIT_DETAIL_DEFINE_METHOD.
#define DS_JIT_DETAIL_METHOD(name) DS_JIT_DETAIL_DEFINE_METHOD(Tensor, name)
#define DS_JIT_DETAIL_MUTATOR(name) DS_JIT_DETAIL_DEFINE_METHOD(Tensor&, name)
#define DS_JIT_DETAIL_BOTH_METHODS(name) DS_JIT_DETAIL_METHOD(name) DS_JIT_DETAIL_MUTATOR(name##_)
#define DS_JIT_DETAIL_PAIR_METHOD(name) DS_JIT_DETAIL_DEFINE_METHOD(TensorPair, name)
#define DS_JIT_DETAIL_LIST_METHOD(name) DS_JIT_DETAIL_DEFINE_METHOD(::std::vector<Tensor>, name)
#define DS_JIT_DETAIL_TEST_METHOD(name) DS_JIT_DETAIL_DEFINE_METHOD(bool, name)
#define DS_JIT_DETAIL_ATEN_METHODS                        \
  DS_JIT_DETAIL_ATEN_IN_PLACE(DS_JIT_DETAIL_BOTH_METHODS) \
  DS_JIT_DETAIL_ATEN_WITH_OUT(DS_JIT_DETAIL_METHOD)       \
  DS_JIT_DETAIL_ATEN_PLAIN(DS_JIT_DETAIL_METHOD)          \
  DS_JIT_DETAIL_ATEN_MUTATORS(DS_JIT_DETAIL_MUTATOR)      \
  DS_JIT_DETAIL_ATEN_PAIRS(DS_JIT_DETAIL_PAIR_METHOD)     \
  DS_JIT_DETAIL_ATEN_LISTS(DS_JIT_DETAIL_LIST_METHOD)     \
  DS_JIT_DETAIL_ATEN_TESTS(DS_JIT_DETAIL_TEST_METHOD)

// clang-format on

// The parameters after the first. DS_JIT_DETAIL_OR is a default, or nothing in a definition.
#define DS_JIT_DETAIL_OR = ::ds_jit::extension::Argument::kAbsent
#define DS_JIT_DETAIL_FEW                                               \
  AtenArgument a DS_JIT_DETAIL_OR, AtenArgument b DS_JIT_DETAIL_OR,     \
      AtenArgument c DS_JIT_DETAIL_OR, AtenArgument d DS_JIT_DETAIL_OR, \
      AtenArgument e DS_JIT_DETAIL_OR
#define DS_JIT_DETAIL_MANY                                                             \
  DS_JIT_DETAIL_FEW, AtenArgument f DS_JIT_DETAIL_OR, AtenArgument g DS_JIT_DETAIL_OR, \
      AtenArgument h DS_JIT_DETAIL_OR
