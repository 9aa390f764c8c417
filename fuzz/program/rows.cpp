// The roles are those of roles.cpp. Forms in place and with `out=` need no row of their own.
#include "fuzz/program/rows.h"

#include "case_format/statement_parser.h"

namespace fissure::fuzz {
namespace {

using enum Takes;

struct Group {
  Takes takes;
  int min_rank;
  int max_rank;
  std::initializer_list<std::string_view> rows;
};

constexpr int kAny = kMaxRank;

RowFamily family(std::string_view name, int weight, std::initializer_list<Group> groups) {
  RowFamily result{name, weight};
  for (const Group& group : groups) {
    for (const std::string_view text : group.rows) {
      Row& row =
          result.rows.emplace_back(Row{{}, text, group.takes, group.min_rank, group.max_rank});
      corpus::StatementParser(/*takes_roles=*/true).parse(text, row.statements);
    }
  }
  return result;
}

// clang-format off
std::vector<RowFamily> make_families() {
  return {
  family("arithmetic", 22, {
    {Any, 0, kAny, {
      "x + y", "x - y", "x * y", "x / y", "x + number", "x - number", "x * number", "x / number",
      "number - x", "number / x", "number * x", "x // either", "x % either", "number // x",
      "number % x", "-x", "x ** one_of(2, 3, 1, 0, 0.5, -1, 2.0, -0.5)", "one_of(2, 0.5, 1) ** x",
      "T.add(x, either, alpha=maybe(number))", "T.sub(x, either, alpha=maybe(number))",
      "torch.rsub(x, either)", "T.mul(x, either)", "T.true_divide(x, either)",
      "T.div(x, either, rounding_mode=maybe(one_of('floor', 'trunc')))", "T.floor_divide(x, either)",
      "T.fmod(x, either)", "T.remainder(x, either)", "T.abs(x)", "T.neg(x)", "T.square(x)",
      "T.reciprocal(x)", "T.addcmul(x, y, same, value=maybe(number))"}},
    {Float, 0, kAny, {
      "T.addcdiv(x, y, same, value=maybe(number))", "T.lerp(x, same, one_of(real, fit))"}}}),

  family("selection", 13, {
    {Any, 0, kAny, {
      "x > either", "x < either", "x >= either", "x <= either", "x == either", "x != either",
      "T.eq(x, either)", "T.ge(x, either)", "T.maximum(x, y)", "T.minimum(x, y)", "T.fmax(x, y)",
      "T.fmin(x, y)", "T.clamp(x, min=number, max=maybe(number))", "T.clamp(x, maybe(fit), fit)",
      "T.clamp_min(x, number)", "T.clamp_max(x, number)", "T.clip(x, number, number)",
      "torch.where(mask, x, either)", "torch.where(mask, number, one_of(x, number))",
      "x.where(mask, y)", "T.masked_fill(x, mask, one_of(number, number, tensor()))",
      "T.relu(x)", "T.sign(x)", "T.sgn(x)", "T.signbit(x)", "T.copysign(x, either)",
      "T.heaviside(x, fit)", "T.isnan(x)", "T.isinf(x)", "T.isfinite(x)", "T.isposinf(x)",
      "T.isneginf(x)", "T.isreal(x)", "T.isclose(x, fit)", "torch.isin(x, tensor(n))",
      "T.nan_to_num(x, nan=maybe(real), posinf=maybe(real))", "T.logical_and(x, y)",
      "T.logical_or(x, y)", "T.logical_xor(x, y)", "T.logical_not(x)"}},
    {Float, 0, kAny, {
      "T.floor(x)", "T.ceil(x)", "T.trunc(x)", "T.round(x)", "T.frac(x)",
      "T.round(x, decimals=ints(-1, 2))", "T.nextafter(x, fit)", "T.frexp(x)"}}}),

  family("bits", 3, {
    {Integer, 0, kAny, {
      "x & either", "x | either", "x ^ either", "~x", "x << one_of(small, index(4, shape))",
      "x >> one_of(small, index(4, shape))", "T.bitwise_and(x, y)", "T.bitwise_xor(x, number)",
      "T.bitwise_not(x)", "T.bitwise_left_shift(x, small)", "T.gcd(x, y)", "T.lcm(x, y)"}}}),

  family("math", 9, {
    {Float, 0, kAny, {
      "T.exp(x)", "T.exp2(x)", "T.expm1(x)", "T.sin(x)", "T.cos(x)", "T.tan(x)", "T.sinh(x)",
      "T.cosh(x)", "T.tanh(x)", "T.atan(x)", "T.asinh(x)", "T.sigmoid(x)", "T.erf(x)", "T.erfc(x)",
      "T.sinc(x)", "T.deg2rad(x)", "T.rad2deg(x)", "T.angle(x)", "T.atan2(x, y)", "T.hypot(x, y)",
      "T.logaddexp(x, y)", "T.logaddexp2(x, y)", "T.ldexp(x, index(5, shape))",
      "T.xlogy(x, positive(shape))"}},
    {Unit, 0, kAny, {
      "T.asin(x)", "T.acos(x)", "T.atanh(x)", "T.erfinv(x)", "T.logit(x, eps=maybe(0.25))"}},
    {Positive, 0, kAny, {
      "T.log(x)", "T.log2(x)", "T.log10(x)", "T.log1p(x)", "T.sqrt(x)", "T.rsqrt(x)", "T.acosh(x)",
      "T.pow(x, either)", "T.float_power(x, either)"}}}),

  family("special", 2, {
    {Float, 0, kAny, {
      "T.i0(x)", "torch.special.i0e(x)", "torch.special.i1(x)", "torch.special.i1e(x)",
      "torch.special.erfcx(x)", "torch.special.ndtr(x)", "torch.special.log_ndtr(x)",
      "torch.special.expit(x)", "torch.special.bessel_j0(x)", "torch.special.bessel_j1(x)",
      "torch.special.spherical_bessel_j0(x)", "torch.special.modified_bessel_i0(x)",
      "torch.special.airy_ai(x)", "torch.special.xlog1py(x, positive(shape))",
      "torch.special.chebyshev_polynomial_t(x, small)", "torch.special.hermite_polynomial_h(x, small)",
      "torch.special.legendre_polynomial_p(x, small)", "torch.special.laguerre_polynomial_l(x, small)"}},
    {Unit, 0, kAny, {"torch.special.ndtri(x)", "torch.special.entr(x)"}},
    {Positive, 0, kAny, {
      "T.lgamma(x)", "T.digamma(x)", "torch.polygamma(small, x)", "T.mvlgamma(x, 2)",
      "T.igamma(x, positive(shape))", "T.igammac(x, positive(shape))",
      "torch.special.zeta(x, positive(shape))", "torch.special.bessel_y0(x)",
      "torch.special.modified_bessel_k0(x)"}}}),

  family("activations", 6, {
    {Any, 0, kAny, {
      "F.relu(x)", "F.relu6(x)", "F.hardtanh(x)", "F.hardtanh(x, one_of(0, -2), one_of(3, 1))",
      "F.threshold(x, number, number)"}},
    {Float, 0, kAny, {
      "F.gelu(x, approximate=maybe('tanh'))", "F.silu(x)", "F.mish(x)", "F.selu(x)",
      "F.elu(x, alpha=maybe(real))", "F.celu(x, alpha=maybe(0.5))", "F.leaky_relu(x, real)",
      "F.hardswish(x)", "F.hardsigmoid(x)", "F.logsigmoid(x)", "F.softsign(x)", "F.tanhshrink(x)",
      "F.softplus(x, beta=maybe(2.0), threshold=maybe(3.0))", "F.softshrink(x, one_of(0.5, 1.0))",
      "F.hardshrink(x, one_of(0.5, 1.0))", "F.prelu(x, tensor(1))"}},
    {Float, 1, kAny, {
      "F.glu(x, axis)", "T.softmax(x, axis)", "F.softmax(x, axis, dtype=maybe(float_dtype))",
      "T.log_softmax(x, axis)", "F.softmin(x, axis)"}}}),

  family("casts", 8, {
    {Any, 0, kAny, {
      "x.to(dtype)", "x.to(dtype)", "x.to(any_dtype)", "x.to(any_dtype)", "x.to(dtype, copy=True)",
      "x.type_as(y)", "x.float()", "x.double()", "x.half()", "x.bfloat16()", "x.long()", "x.int()",
      "x.bool()", "x.byte()", "x.view(any_dtype)", "T.clone(x)", "x.contiguous()", "x.detach()",
      "x.clone(memory_format=torch.contiguous_format)", "T.positive(x)"}},
    {Any, 4, 4, {"x.contiguous(memory_format=torch.channels_last)"}}}),

  family("factories", 6, {
    {Any, 0, kAny, {
      "torch.zeros_like(x, dtype=maybe(dtype))", "torch.ones_like(x, dtype=maybe(dtype))",
      "torch.full_like(x, number)", "torch.full(shape, number, dtype=maybe(dtype), device=device)",
      "torch.zeros(shape, dtype=maybe(dtype), device=device)",
      "torch.ones(shape, dtype=maybe(dtype), device=device)", "x.new_zeros(shape)",
      "x.new_ones(shape)", "x.new_full(shape, number)",
      "torch.tensor(number, dtype=maybe(dtype), device=device)",
      "torch.scalar_tensor(number, dtype=dtype, device=device)"}},
    {Any, 1, kAny, {
      "torch.arange(length, dtype=maybe(dtype), device=device)",
      "torch.arange(ints(-3, 3), 9, one_of(1, 2, 3, 0.5), dtype=maybe(dtype), device=device)",
      "torch.linspace(number, number, size(-1), dtype=maybe(float_dtype), device=device)",
      "torch.logspace(0, 2, size(-1), base=2.0, device=device)",
      "torch.eye(length, size(-1), dtype=maybe(dtype), device=device)",
      "torch.tensor(numbers(size(-1)), dtype=maybe(dtype), device=device)",
      "torch.tril_indices(n, m, device=device)", "torch.hann_window(size(-1), device=device)"}}}),

  family("reductions", 14, {
    {Any, 0, kAny, {
      "T.sum(x, dtype=maybe(dtype))", "T.prod(x)", "T.max(x)", "T.min(x)", "T.amax(x)",
      "T.argmax(x)", "T.argmin(x)", "T.any(x)", "T.all(x)", "T.count_nonzero(x)", "T.aminmax(x)"}},
    {Any, 1, kAny, {
      "T.sum(x, axes, keepdim=maybe(True))", "T.sum(x, axis, dtype=maybe(dtype))",
      "T.nansum(x, axes)", "T.prod(x, axis, keepdim=maybe(True))",
      "T.amax(x, axes, keepdim=maybe(True))", "T.amin(x, axes, keepdim=maybe(True))",
      "T.max(x, axis, keepdim=maybe(True))", "T.min(x, axis, keepdim=maybe(True))",
      "T.argmax(x, axis, keepdim=maybe(True))", "T.argmin(x, axis, keepdim=maybe(True))",
      "T.any(x, axes, keepdim=maybe(True))", "T.all(x, axis, keepdim=maybe(True))",
      "T.aminmax(x, dim=axis)", "T.count_nonzero(x, axis)", "x.sum_to_size(resized(axis, 1))"}},
    {Float, 0, kAny, {"T.mean(x)", "T.var(x)", "T.std(x)", "T.dist(x, y)"}},
    {Float, 1, kAny, {
      "T.mean(x, axes, keepdim=maybe(True))", "T.nanmean(x, axis)",
      "T.var(x, axes, correction=maybe(one_of(0, 2, 0.5)), keepdim=maybe(True))",
      "T.std(x, axes, correction=maybe(0))", "torch.var_mean(x, axes, correction=maybe(0))",
      "torch.std_mean(x, axis, keepdim=maybe(True))", "T.logsumexp(x, axes, keepdim=maybe(True))",
      "torch.linalg.vector_norm(x, one_of(2, 1, 0, 3, float('inf'), float('-inf')), axes)",
      "torch.trapezoid(x, dim=axis)"}}}),

  family("scans", 3, {
    {Any, 1, kAny, {
      "T.cumsum(x, axis, dtype=maybe(dtype))", "T.cumsum(x, axis)", "T.cumprod(x, axis)",
      "T.cummax(x, axis)", "T.cummin(x, axis)", "T.diff(x, n=maybe(2), dim=axis)"}},
    {Float, 1, kAny, {"T.logcumsumexp(x, axis)", "torch.cumulative_trapezoid(x, dim=axis)"}}}),

  family("views", 16, {
    {Any, 0, kAny, {
      "x.view(new_shape)", "T.reshape(x, new_shape)", "T.flatten(x)", "T.ravel(x)",
      "T.unsqueeze(x, ints(-1, rank))", "T.squeeze(x)", "x.expand(wider)", "x.expand_as(y)",
      "T.broadcast_to(x, wider)", "x.view_as(same)",
      "x.reshape_as(same)", "torch.atleast_2d(x)", "x[subscript]", "x[subscript]", "x[subscript]",
      "T.as_strided(x, window, window_strides, maybe(small))"}},
    {Any, 1, kAny, {
      "T.permute(x, order)", "T.transpose(x, axis, axis2)", "T.movedim(x, axis, axis2)",
      "T.swapaxes(x, axis, axis2)", "T.squeeze(x, axis)", "T.flatten(x, axis)",
      "T.unflatten(x, axis, factors)", "T.select(x, axis, position)",
      "T.narrow(x, axis, start, span)", "x.unfold(axis, count, small)", "T.chunk(x, small, axis)",
      "T.split(x, count, axis)", "T.split_with_sizes(x, parts, axis)", "T.unbind(x, axis)",
      "T.tensor_split(x, small, axis)"}},
    {Any, 2, kAny, {
      "x.mT", "T.adjoint(x)", "T.diagonal(x, ints(-2, 2), axis, axis2)", "T.hsplit(x, [small])"}},
    {Any, 2, 2, {"T.t(x)", "x.T"}}}),

  family("copies", 9, {
    {Any, 0, kAny, {
      "x.repeat(repeats)", "T.tile(x, [small])", "torch.stack([x, same], ints(-1, rank))",
      "torch.view_copy(x, new_shape)", "torch.expand_copy(x, wider)", "torch.alias_copy(x)",
      "torch.unsqueeze_copy(x, 0)", "torch.as_strided_copy(x, window, window_strides)"}},
    {Any, 1, kAny, {
      "torch.cat([x, other(resized(axis, n))], axis)", "torch.cat([same, x, same], axis)",
      "torch.hstack([x, same])", "torch.vstack([x, same])", "T.flip(x, axes)", "T.flip(x, [axis])",
      "T.flipud(x)", "T.roll(x, ints(-3, 3), axis)", "T.roll(x, small)",
      "T.repeat_interleave(x, small, axis)", "T.diag_embed(x, ints(-1, 1))",
      "F.pad(x, padding(-1, 3), value=maybe(number))", "F.pad(x, padding(0, 2))",
      "torch.permute_copy(x, order)", "torch.select_copy(x, axis, position)",
      "torch.narrow_copy(x, axis, start, span)", "torch.unfold_copy(x, axis, count, small)",
      "torch.slice_copy(x, axis, start, stop, small)", "torch.unbind_copy(x, axis)"}},
    {Any, 1, 2, {"T.diag(x, ints(-1, 1))"}},
    {Any, 1, 1, {"torch.meshgrid([x, tensor(n)], indexing=one_of('ij', 'xy'))"}},
    {Any, 2, kAny, {
      "T.tril(x, ints(-1, 2))", "T.triu(x, ints(-1, 2))", "T.rot90(x, small, [axis, axis2])",
      "T.fliplr(x)", "torch.diagonal_copy(x, 0, axis, axis2)"}},
    {Any, 2, 3, {"F.pad(x, [ints(0, 2), ints(0, 2)], one_of('reflect', 'replicate', 'circular'))"}},
    {Any, 3, 4, {
      "F.pad(x, [ints(0, 2), 1, ints(0, 2), 0], one_of('reflect', 'replicate', 'circular'))",
      "F.pixel_shuffle(x, 2)", "F.pixel_unshuffle(x, 2)", "F.channel_shuffle(x, 2)"}}}),

  family("lookups", 6, {
    {Any, 1, kAny, {
      "x[advanced]", "x[advanced]", "T.index_select(x, axis, index(length, n))",
      "T.gather(x, axis, index(length, resized(axis, n)))",
      "T.take_along_dim(x, index(length, resized(axis, n)), axis)", "T.take(x, index(numel, n, m))"}},
    {Any, 2, 2, {"F.embedding(index(size(0), n, m), x, padding_idx=maybe(0))"}},
    {Any, 0, 2, {"F.one_hot(index(n, shape), n)"}}}),

  family("scatters", 7, {
    {Any, 1, kAny, {
      "T.index_put(x, [distinct(size(0), fewer(size(0)))], tensor(without(0)))",
      "T.index_put(x, [index(size(0), n)], tensor(resized(0, n)), accumulate=True)",
      "T.index_copy(x, axis, distinct(length, count), tensor(resized(axis, count)))",
      "T.index_add(x, axis, index(length, n), tensor(resized(axis, n)), alpha=maybe(number))",
      "T.index_fill(x, axis, index(length, n), number)",
      "T.scatter(x, axis, index(length, resized(axis, 1)), one_of(same, number))",
      "T.scatter_add(x, axis, index(length, shape), same)",
      "T.scatter_reduce(x, axis, index(length, shape), same, "
          "one_of('sum', 'prod', 'mean', 'amax', 'amin'), include_self=maybe(False))",
      "T.put(x, index(numel, n), tensor(n), accumulate=True)", "T.masked_scatter(x, mask, same)",
      "T.slice_scatter(x, tensor(resized(axis, span)), axis, start, stop)",
      "T.slice_scatter(x, tensor(resized(axis, ceil_div(span, 2))), axis, start, stop, 2)",
      "T.select_scatter(x, tensor(without(axis)), axis, position)",
      "T.as_strided_scatter(x, tensor(window), window, window_strides)"}},
    {Float, 1, kAny, {
      "T.index_reduce(x, axis, index(length, n), tensor(resized(axis, n)), "
          "one_of('prod', 'mean', 'amax', 'amin'))"}},
    {Any, 2, 2, {"T.diagonal_scatter(x, tensor(least(size(0), size(1))))"}}}),

  family("writes", 12, {
    {Any, 0, kAny, {
      "x.copy_(y)", "x.copy_(y)", "x.fill_(number)", "x.zero_()", "x[subscript] = stored(subscript)",
      "x[subscript] = stored(subscript)", "x[mask] = number"}},
    {Any, 1, kAny, {"x[advanced] = stored(advanced)", "x[advanced] = stored(advanced)"}},
    {Any, 2, 2, {"x.fill_diagonal_(number)"}}}),

  family("sorting", 3, {
    {Any, 1, kAny, {
      "T.sort(x, dim=axis, descending=maybe(True))", "T.sort(x, stable=True, dim=axis, descending=flag)",
      "T.argsort(x, stable=True, dim=axis, descending=flag)", "T.msort(x)",
      "T.topk(x, count, axis, largest=maybe(False))", "T.kthvalue(x, count, axis)",
      "T.median(x, axis)", "T.median(x)", "T.nanmedian(x)",
      "torch.searchsorted(ascending(n), x, right=maybe(True))",
      "torch.bucketize(x, ascending(n), right=maybe(True), out_int32=maybe(True))"}},
    {Float, 1, kAny, {"T.quantile(x, 0.25, axis)", "T.histc(x, n, -4, 4)"}}}),

  family("data-dependent", 1, {
    {Any, 1, kAny, {"T.nonzero(x)", "T.masked_select(x, mask)", "T.argwhere(x)", "x[x > number]"}}}),

  family("norms", 4, {
    {Float, 1, kAny, {
      "F.layer_norm(x, trailing, maybe(tensor(trailing)), maybe(tensor(trailing)))",
      "F.rms_norm(x, trailing, maybe(tensor(trailing)), eps=1e-5)",
      "F.normalize(x, p=maybe(1.0), dim=axis)", "F.cosine_similarity(x, same, axis)",
      "F.pairwise_distance(x, same)"}},
    {Float, 2, kAny, {
      "F.group_norm(x, divisor(size(1)), maybe(tensor(size(1))), maybe(tensor(size(1))))",
      "F.batch_norm(x, None, None, maybe(tensor(size(1))), maybe(tensor(size(1))), training=True)",
      "F.batch_norm(x, statistic(size(1)), statistic(size(1)), maybe(tensor(size(1))), training=flag)",
      "T.renorm(x, 2, axis, 1.5)"}},
    {Float, 3, kAny, {"F.instance_norm(x, weight=maybe(tensor(size(1))))"}}}),

  family("losses", 3, {
    {Float, 0, kAny, {
      "F.mse_loss(x, same, reduction=reduction)", "F.l1_loss(x, same, reduction=reduction)",
      "F.smooth_l1_loss(x, same, reduction=reduction, beta=maybe(0.5))",
      "F.huber_loss(x, same, reduction=reduction, delta=maybe(2.0))",
      "F.binary_cross_entropy_with_logits(x, unit(shape), reduction=reduction)",
      "F.kl_div(x, unit(shape), reduction=reduction, log_target=flag)",
      "F.soft_margin_loss(x, same, reduction=reduction)",
      "F.margin_ranking_loss(x, same, same, reduction=reduction)",
      "F.hinge_embedding_loss(x, same, reduction=reduction)"}},
    {Unit, 0, kAny, {"F.binary_cross_entropy(x, unit(shape), reduction=reduction)"}},
    {Float, 2, 4, {
      "F.cross_entropy(x, index(size(1), without(1)), weight=maybe(statistic(size(1))), "
          "ignore_index=maybe(0), reduction=reduction, label_smoothing=maybe(0.25))",
      "F.cross_entropy(x, unit(shape), reduction=reduction)",
      "F.nll_loss(x, index(size(1), without(1)), ignore_index=maybe(1), reduction=reduction)"}},
    {Float, 2, 2, {
      "F.multi_margin_loss(x, index(size(1), size(0)), reduction=reduction)",
      "F.triplet_margin_loss(x, same, same, reduction=reduction)"}}}),

  family("pooling", 4, {
    {Float, 2, 3, {
      "F.avg_pool1d(x, small, stride=maybe(small), ceil_mode=maybe(True))",
      "F.max_pool1d(x, small, stride=maybe(small), ceil_mode=maybe(True))",
      "F.adaptive_avg_pool1d(x, n)", "F.adaptive_max_pool1d(x, n)"}},
    {Float, 3, 4, {
      "F.avg_pool2d(x, [small, 2], stride=maybe(small), padding=maybe([0, 1]), ceil_mode=maybe(True), "
          "count_include_pad=maybe(False))",
      "F.max_pool2d(x, [small, 2], stride=maybe(small), padding=maybe([0, 1]), dilation=maybe(2), "
          "ceil_mode=maybe(True))",
      "F.adaptive_avg_pool2d(x, [n, m])", "F.adaptive_max_pool2d(x, [n, m])",
      "F.unfold(x, [small, 2], padding=maybe(1), stride=maybe(2))"}},
    {Float, 4, 5, {
      "F.avg_pool3d(x, [1, small, 2])", "F.max_pool3d(x, [1, small, 2])",
      "F.adaptive_avg_pool3d(x, [1, n, m])"}},
    {Float, 3, 5, {
      "F.interpolate(x, scale_factor=one_of(2.0, 1.5, 0.5, 0.7), mode=one_of('nearest', 'nearest-exact'))",
      "F.interpolate(x, size=ints(1, 9), mode=one_of('nearest', 'area'))"}},
    {Float, 3, 3, {"F.interpolate(x, size=ints(1, 9), mode='linear', align_corners=flag)"}},
    {Float, 4, 4, {
      "F.interpolate(x, size=[n, ints(1, 9)], mode=one_of('bilinear', 'bicubic'), align_corners=flag)",
      "F.interpolate(x, scale_factor=one_of(2.0, 1.5), mode='bilinear')",
      "torch.grid_sampler(x, unit(size(0), n, m, 2), 0, ints(0, 2), flag)"}}}),

  family("convolutions", 2, {
    {Float, 2, 3, {
      "F.conv1d(x, tensor(n, size(-2), small), maybe(tensor(n)), stride=maybe(2), padding=maybe(1))",
      "F.conv_transpose1d(x, tensor(size(-2), n, small), stride=maybe(2))"}},
    {Float, 3, 4, {
      "F.conv2d(x, tensor(n, size(-3), small, small), maybe(tensor(n)), stride=maybe(2), "
          "padding=maybe(1), dilation=maybe(2))",
      "F.conv2d(x, tensor(size(-3), 1, small, 3), padding='same', groups=size(-3))",
      "F.conv_transpose2d(x, tensor(size(-3), n, 2, small), maybe(tensor(n)), stride=maybe(2))"}},
    {Float, 4, 5, {"F.conv3d(x, tensor(n, size(-4), 1, small, 2), padding=maybe(1))"}}}),

  family("products", 5, {
    {Any, 1, kAny, {
      "x @ tensor(size(-1), n)", "T.matmul(x, tensor(size(-1)))", "T.inner(x, tensor(n, size(-1)))",
      "F.linear(x, tensor(n, size(-1)), maybe(tensor(n)))", "torch.linalg.vecdot(x, same, dim=axis)",
      "torch.einsum('...i,ij->...j', [x, tensor(size(-1), n)])"}},
    {Any, 1, 1, {"T.dot(x, same)", "T.vdot(x, same)", "T.outer(x, tensor(n))"}},
    {Any, 2, kAny, {"x @ same.mT"}},
    {Any, 2, 2, {
      "T.mm(x, tensor(size(1), one_of(n, size(0))))", "T.mv(x, tensor(size(1)))", "T.trace(x)",
      "T.addmm(x, tensor(size(0), n), tensor(n, size(1)), beta=maybe(number), alpha=maybe(number))",
      "torch.addmm(tensor(n), x, tensor(size(1), n))", "T.addr(x, tensor(size(0)), tensor(size(1)))",
      "torch.addmv(tensor(size(0)), x, tensor(size(1)), alpha=maybe(number))", "T.kron(x, tensor(2, small))"}},
    {Any, 3, 3, {
      "T.bmm(x, tensor(size(0), size(2), n))",
      "T.baddbmm(x, tensor(size(0), size(1), n), tensor(size(0), n, size(2)), beta=maybe(number))",
      "torch.addbmm(tensor(n), x, tensor(size(0), size(2), n))"}},
    {Float, 2, kAny, {"F.bilinear(x, same, tensor(n, size(-1), size(-1)))"}},
    {Float, 3, 4, {
      "F.scaled_dot_product_attention(x, same, same, is_causal=maybe(True), scale=maybe(0.5))",
      "F.scaled_dot_product_attention(x, tensor(resized(-2, n)), tensor(resized(-2, n)), "
          "attn_mask=tensor(size(-2), n))"}}}),

  family("foreach", 3, {
    {Any, 0, kAny, {
      "torch._foreach_add([x], [same], alpha=maybe(number))", "torch._foreach_add([x, z], number)",
      "torch._foreach_sub([x, z], [same, like(z)])", "torch._foreach_mul([x], one_of([same], number))",
      "torch._foreach_div([x, z], [number, number])", "torch._foreach_neg([x, z])",
      "torch._foreach_abs([x])", "torch._foreach_maximum([x], [same])",
      "torch._foreach_clamp_max([x, z], number)", "torch._foreach_copy_([x, z], [same, like(z)])",
      "torch._foreach_zero_([x])", "torch._foreach_addcmul([x], [same], [same], number)",
      "torch._foreach_sign([x])", "torch._foreach_pow([x], 2)"}},
    {Float, 0, kAny, {
      "torch._foreach_lerp([x], [same], real)", "torch._foreach_norm([x, z])",
      "torch._foreach_addcdiv([x], [same], [positive(shape)])", "torch._foreach_reciprocal([x])"}},
    {Positive, 0, kAny, {"torch._foreach_sqrt([x])"}}}),

  family("complex", 2, {
    {Complex, 0, kAny, {
      "x.real", "x.imag", "T.conj(x)", "T.conj_physical(x)", "T.resolve_conj(x)",
      "torch.view_as_real(x)", "x * complex(0.0, 1.0)", "x + complex(1.0, -2.0)"}},
    {Float, 0, kAny, {
      "torch.complex(x, fit)", "torch.polar(x, fit)", "torch.view_as_complex(torch.stack([x, same], -1))"}},
    {Any, 1, kAny, {
      "torch.fft.fft(x, n=maybe(n), dim=axis, norm=maybe('ortho'))", "torch.fft.ifft(x, dim=axis)",
      "torch.fft.rfft(x, dim=axis)", "torch.fft.irfft(torch.fft.rfft(x, dim=axis), length, axis)",
      "torch.fft.fftn(x)", "torch.fft.fftshift(x)", "torch.fft.ifftshift(x, [axis])"}},
    {Any, 2, kAny, {"torch.fft.fft2(x)", "torch.fft.rfft2(x)"}}}),

  family("linalg", 1, {
    {Float, 2, kAny, {
      "torch.linalg.matrix_norm(x, one_of('fro', 1, float('inf')))", "torch.linalg.svdvals(x)",
      "torch.linalg.det(x @ same.mT)", "torch.linalg.matrix_power(x @ same.mT, small)",
      "torch.linalg.eigvalsh(x @ x.mT)", "torch.linalg.cross(tensor(resized(-1, 3)), tensor(resized(-1, 3)))",
      "torch.linalg.inv(x @ x.mT + torch.eye(size(-2), device=device))",
      "torch.linalg.cholesky(x @ x.mT + torch.eye(size(-2), device=device))",
      "torch.linalg.solve(x @ x.mT + torch.eye(size(-2), device=device), same)",
      "torch.linalg.solve_triangular(positive(size(-2), size(-2)), x, upper=flag)"}}}),

  family("random", 2, {
    {Float, 0, kAny, {
      "F.dropout(x, one_of(0.5, 0.1, 0.75))", "F.dropout(x, 0.25)", "torch.rand_like(x)",
      "torch.randn_like(x)", "torch.rand(shape, dtype=maybe(float_dtype), device=device)",
      "torch.randn(shape, device=device)", "torch.randint(ints(-3, 2), 7, shape, device=device)",
      "torch.randint_like(x, 5)", "torch.randperm(n, device=device)"}},
    {Unit, 0, kAny, {"torch.bernoulli(x)"}}}),

  // Pieces of real models, as their authors spell them. A compiler's patterns look for these.
  family("motifs", 4, {
    {Float, 1, kAny, {
      "x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * tensor(size(-1))",
      "d = x - x.mean(-1, keepdim=True); d / torch.sqrt((d * d).mean(-1, keepdim=True) + 1e-5)",
      "e = (x - x.amax(axis, keepdim=True)).exp(); e / e.sum(axis, keepdim=True)",
      "0.5 * x * (1.0 + torch.tanh(0.7978845608 * (x + 0.044715 * x ** 3)))",
      "a, b = x.chunk(2, -1); F.silu(a) * b",
      "a, b = x.chunk(2, -1); x * fit + torch.cat([-b, a], -1) * fit",
      "F.linear(F.gelu(F.linear(x, tensor(n, size(-1)), tensor(n))), tensor(size(-1), n)) + x",
      "torch.cat([x @ tensor(size(-1), n), x @ tensor(size(-1), n)], -1)",
      "(x / 0.25).round().clamp(-8, 7) * 0.25",
      "(x * mask).sum(axis) / mask.sum().clamp(min=1)",
      "x.float().softmax(-1).to(float_dtype)",
      "v = positive(shape) * 0.99 + same * same * 0.01; x.addcdiv_(same, v.sqrt() + 1e-8, value=-0.125)"}},
    {Float, 3, 4, {
      "(x @ same.transpose(-2, -1) / 2.0).softmax(dim=-1) @ same",
      "hidden = torch.ones(size(-2), size(-2), dtype=torch.bool, device=device).triu(1); "
          "(x @ same.mT * 0.5).masked_fill(hidden, float('-inf')).softmax(-1) @ same",
      "x * x.mean([-2, -1], keepdim=True).sigmoid()"}},
    {Float, 4, 4, {
      "F.batch_norm(F.conv2d(x, tensor(n, size(1), 3, 3), padding=1), statistic(n), statistic(n)).relu()"}}}),
  };
}
// clang-format on

}  // namespace

std::span<const RowFamily> row_families() {
  static const std::vector<RowFamily> kFamilies = make_families();
  return kFamilies;
}

std::string op_name(const Row& row) {
  corpus::Statement last = row.statements.back();
  if (last.name.starts_with("T.")) last.name.erase(0, 2);
  return corpus::op_name(last);
}

const std::set<std::string>& program_ops() {
  static const auto kOps = [] {
    std::set<std::string> ops;
    for (const RowFamily& family : row_families()) {
      for (const Row& row : family.rows) ops.insert(op_name(row));
    }
    return ops;
  }();
  return kOps;
}

}  // namespace fissure::fuzz
