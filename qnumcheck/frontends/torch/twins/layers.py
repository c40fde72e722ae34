"""Twins of convolutions, pooling, batch normalisation, attention and LSTMs, with gradients."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Twin
from qnumcheck.frontends.torch.windows import adaptive_windows, by_rank, sliding_windows


def _pulled_back(function: Twin, gradient: Any, *operands: Any) -> Any:
    return jax.vjp(function, *operands)[1](gradient)


def _along_channels(vector: Any, x: Any) -> Any:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _convolution(x: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    stride, padding, dilation, is_transposed, extra, groups = settings
    stride, padding, dilation, extra = (
        np.resize(each, x.ndim - 2) for each in (stride, padding, dilation, extra)
    )

    def plain(image: Any) -> Any:
        widths = [(each, each) for each in padding.tolist()]
        return lax.conv_general_dilated(
            image, weight, stride.tolist(), widths, None, dilation.tolist(), None, groups
        )

    if is_transposed:
        spans = dilation * (np.array(weight.shape[2:]) - 1) + 1
        sizes = stride * (np.array(x.shape[2:]) - 1) - 2 * padding + spans + extra
        [y] = _pulled_back(plain, x, jnp.zeros((len(x), weight.shape[1] * groups, *sizes.tolist())))
    else:
        y = plain(x)
    return y if bias is None else y + _along_channels(bias, y)


def _convolution_backward(gradient: Any, x: Any, weight: Any, _: Any, *settings: Any) -> Any:
    bias = jnp.zeros(gradient.shape[1])
    return _pulled_back(lambda *xs: _convolution(*xs, *settings[:-1]), gradient, x, weight, bias)


def _averaged(x: Any, windows: list[list[Array]], with_padding: bool, divisor: Any = None) -> Any:
    counts, first = np.ones(()), x.ndim - len(windows)
    for of_axis in windows:
        members = np.array([np.isin(np.arange(x.shape[first]), each) for each in of_axis], float)
        x = jnp.tensordot(x, members, (first, 1))
        counts = counts[..., None] * (list(map(len, of_axis)) if with_padding else members.sum(1))
    return x / (divisor or counts)


def _avg_pool(
    rank: int,
    x: Any,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    with_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    windows = sliding_windows(x.shape[-rank:], kernel, stride, padding, 1, ceil_mode)
    return _averaged(x, windows, with_padding, divisor)


def _avg_pool_backward(rank: int, gradient: Any, x: Any, *settings: Any) -> Any:
    return _pulled_back(lambda x: _avg_pool(rank, x, *settings), gradient, x)


def _adaptive_avg_pool(rank: int, x: Any, counts: Sequence[int]) -> Any:
    return _averaged(x, adaptive_windows(x.shape[-rank:], counts), False)


def _adaptive_avg_pool_backward(rank: int, gradient: Any, x: Any) -> Any:
    return _pulled_back(lambda x: _adaptive_avg_pool(rank, x, gradient.shape[-rank:]), gradient, x)


def _batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, *settings: Any) -> Any:
    """torch's decomposition would update the running statistics a second time."""
    (is_training, _, eps), axes = settings, (0, *range(2, x.ndim))
    mean = x.mean(axes) if is_training else mean
    centred = x - _along_channels(mean, x)
    scale = lax.rsqrt(((centred**2).mean(axes) if is_training else variance) + eps)
    y = centred * _along_channels(scale if weight is None else scale * weight, x)
    return y if bias is None else y + _along_channels(bias, x), mean, scale


def _attention(
    query: Any,
    key: Any,
    value: Any,
    dropout: Any = 0,
    is_causal: bool = False,
    *,
    attn_mask: Any = None,
    scale: Any = None,
) -> tuple[Any, None]:
    """This kernel has no dropout. A query that may attend to nothing gets zeros."""
    key, value = (x.repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query @ key.mT * (lax.rsqrt(float(key.shape[-1])) if scale is None else scale)
    scores = scores if attn_mask is None else scores + attn_mask
    if is_causal:
        scores = jnp.where(np.tri(*scores.shape[-2:]) > 0, scores, -np.inf)
    peak = lax.stop_gradient(scores.max(-1, keepdims=True))
    terms = jnp.exp(scores - jnp.where(jnp.isfinite(peak), peak, 0))
    total = terms.sum(-1, keepdims=True)
    return terms / jnp.where(total == 0, 1, total) @ value, None


def _attention_backward(gradient: Any, *operands: Any, **options: Any) -> Any:
    settings = operands[5:]
    return _pulled_back(
        lambda *xs: _attention(*xs, *settings, **options)[0], gradient, *operands[:3]
    )


def _lstm(operands: Sequence[Any], is_reversed: bool, has_biases: bool) -> tuple[Any, Any, Any]:
    x, input_weight, state_weight, input_bias, state_bias, state, cell = operands
    driven = x @ input_weight.T + (input_bias + state_bias if has_biases else 0)
    order, states = -1 if is_reversed else 1, []
    for row in jnp.unstack(driven)[::order]:
        admit, forget, news, emit = jnp.split(row + state @ state_weight.T, 4, -1)
        cell = lax.logistic(forget) * cell + lax.logistic(admit) * jnp.tanh(news)
        states.append(state := lax.logistic(emit) * jnp.tanh(cell))
    return jnp.stack(states[::order]), state, cell


def _lstm_backward(*args: Any) -> Any:
    pairs = zip(args[7:10], args[10:13], strict=True)
    gradients = tuple(jnp.zeros_like(y) if gradient is None else gradient for y, gradient in pairs)
    return _pulled_back(lambda *xs: _lstm(xs, args[13], args[17]), gradients, *args[:7])


TWINS: dict[str, Twin] = {
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention_backward,
    **by_rank(
        {
            "_adaptive_avg_pool{}d": _adaptive_avg_pool,
            "_adaptive_avg_pool{}d_backward": _adaptive_avg_pool_backward,
            "avg_pool{}d": _avg_pool,
            "avg_pool{}d_backward": _avg_pool_backward,
        }
    ),
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "mkldnn_rnn_layer": lambda *args: (*_lstm(args[:7], args[7], args[12]), None),
    "mkldnn_rnn_layer_backward": _lstm_backward,
    "native_batch_norm": _batch_norm,
}
