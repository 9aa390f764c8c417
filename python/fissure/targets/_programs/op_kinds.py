"""ATen's ops, grouped by how another sound implementation may differ from eager's."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These never round, and IEEE 754 or the copying of bits gives their zeros a sign.
EXACT = _names("""
    abs neg ceil floor trunc copysign nextafter frexp clone cat stack flip roll repeat
    repeat_interleave constant_pad_nd where masked_fill index index_select gather take embedding
    index_fill index_copy masked_scatter masked_select slice_scatter select_scatter diagonal_scatter
    as_strided_scatter tril triu diag_embed fill zero zeros ones full eye zeros_like ones_like
    full_like new_zeros new_ones new_full scalar_tensor lift_fresh lift_fresh_copy _unsafe_view
    _unsafe_index reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    pixel_shuffle pixel_unshuffle channel_shuffle im2col slice_backward select_backward
    diagonal_backward complex _conj_physical conj_physical rot90 _local_scalar_dense histc
    bernoulli
""")
# These never round either, but which zero they give is nobody's promise.
SELECTING = _names("""
    max min amax amin aminmax maximum minimum fmax fmin clamp clamp_min clamp_max relu hardtanh
    threshold hardshrink sign sgn heaviside nan_to_num round frac floor_divide sort topk kthvalue
    median nanmedian mode cummax cummin max_pool2d_with_indices max_pool3d_with_indices
    adaptive_max_pool2d adaptive_max_pool3d threshold_backward hardtanh_backward
""")
# On short numbers, these are exact in any order.
SIGNED_ARITHMETIC = _names("add sub rsub mul")
SCATTERS = _names("""
    index_put _index_put_impl index_add scatter scatter_add put embedding_dense_backward
    unfold_backward col2im max_pool2d_with_indices_backward
""")
ARITHMETIC = (
    SIGNED_ARITHMETIC
    | SCATTERS
    | _names("""
    sum nansum prod cumsum cumprod addcmul mm bmm mv dot vdot addmm addmv addr addbmm baddbmm trace
    convolution convolution_backward arange
""")
)
# With the scatters, these may keep what is under way in the tensors' own dtype.
IN_STEPS = _names("index_reduce scatter_reduce lerp addcdiv")
# Near the largest number, their product may overflow unless it is fused with the addition.
MULTIPLY_ADDS = _names("lerp addcmul addcdiv")
SUMS = _names("sum nansum mean cumsum")
MATRIX_PRODUCTS = _names("mm bmm addmm addbmm baddbmm")
REMAINDERS = _names("fmod remainder")
# What these make of an infinity is IEEE 754's to say, or is relied on by masks.
ELEMENTARY = _names("div pow atan2 hypot mean _softmax _log_softmax")
CASTS = _names("_to_copy copy")
INTERPOLATIONS = ("upsample_bi", "_upsample_bi")
# These are right to a few ulps even where their result is tiny.
RELATIVE = _names("""
    div reciprocal sqrt rsqrt exp exp2 pow mean var std var_mean _softmax leaky_relu _prelu_kernel
""")
# These sum squares, which eager may do in f64 on the CPU, and a compiler in f32.
SQUARING = _names("""
    var std var_mean std_mean linalg_vector_norm native_layer_norm native_group_norm
    native_batch_norm _native_batch_norm_legit
""")
# The relative error of their sum is an absolute error of their result.
LOGARITHMS_OF_SUMS = _names("_log_softmax logsumexp logcumsumexp logaddexp logaddexp2")
# These subtract a square from 1, and a fused multiply-add does not round that square.
COMPLEMENTS_OF_SQUARES = _names("gelu_backward")
# These multiply their operand by a function of it, and so that function's error too.
GATED = _names("silu gelu mish hardswish")
# These compare their operand with a limit, element by element, but lack torch's tag for that.
UNTAGGED_POINTWISE = _names("""
    hardtanh_backward softshrink_backward hardshrink_backward hardsigmoid_backward
    hardswish_backward leaky_relu_backward elu_backward softplus_backward
""")
