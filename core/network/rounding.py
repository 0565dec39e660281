"""Choosing the bytes that stand for a convolution's weights and outputs."""

import numpy as np
import torch
from torch import Tensor

_HEADROOM = 1.3  # times a channel's peak on the tuning frames
_FAINTEST = 0.05  # share of the highest peak that any channel is allowed to reach
_WIDEST = 600  # inputs of a filter, above which compensating takes long and gains little
_DAMPING = 0.01


def steps_of(maps: Tensor) -> Tensor:
    """What one of 255 levels is worth in each channel of (frames, channels, rows, columns)."""
    peaks = maps.amax(dim=(0, 2, 3))
    return peaks.clamp(min=_FAINTEST * float(peaks.max()) + 1e-6) * _HEADROOM / 255


def round_filters(weights: Tensor, bias: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Whole weights from -127 to 127, whole biases, and the scale of each filter.

    `weights` is (filters, n), and `inputs` a sample of what they will be given, (rows, n). The bias
    takes up the mean error on those inputs.
    """
    scale = torch.maximum(weights.abs().amax(dim=1) / 127, bias.abs() / 2**24).clamp(min=1e-9)
    wanted = weights / scale[:, None]
    whole = _compensated(wanted, inputs) if wanted.shape[1] <= _WIDEST else wanted.round()
    return whole, (bias / scale + (wanted - whole) @ inputs.mean(dim=0)).round(), scale


def _compensated(weights: Tensor, inputs: Tensor) -> Tensor:
    """Round one input's weights at a time, making up for the errors of inputs that vary with it.

    Neighbouring pixels of mucosa are nearly equal, so plain rounding errors would add up. This is
    GPTQ (Frantar et al., ICLR 2023).
    """
    covariance = inputs.T.cov().double()
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean() + 1e-6)
    upper = torch.linalg.cholesky(covariance.flip(0, 1)).flip(0, 1)
    feedback = (upper / upper.diagonal()).T.float().contiguous().numpy()
    wanted = weights.T.contiguous().numpy()
    whole, errors = np.empty_like(wanted), np.empty_like(wanted)
    for at, row in enumerate(wanted):
        whole[at] = np.rint(row + feedback[at, :at] @ errors[:at]).clip(-127, 127)
        errors[at] = row - whole[at]
    return torch.from_numpy(whole.T)
