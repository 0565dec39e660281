from dataclasses import replace

import numpy as np
import pytest
import torch

from polypdesk.core.network.int8 import int8_trunk
from polypdesk.core.network.rounding import round_filters
from polypdesk.core.network.runtime import int8_is_exact, open_session
from polypdesk.core.network.trunk import pretrained_trunk
from tests.network.conftest import TINY, made_up


@pytest.mark.skipif(not int8_is_exact(), reason="this processor is never given an int8 trunk")
@pytest.mark.parametrize("changes", [{}, {"stages": (2,), "colour": False, "ablation": "stage1"}])
def test_the_int8_trunk_gives_the_float_tokens_of_a_new_frame(weights, tmp_path, changes):
    trunk = pretrained_trunk(replace(TINY, **changes), weights)
    pixels = torch.from_numpy(np.stack([each.source.pixels(96) for each in made_up(cases=4)]))
    graph = int8_trunk(trunk, pixels[1:], tmp_path / "work")
    [made] = open_session(graph.SerializeToString(), 1).run(None, {"input": pixels[:1].numpy()})
    with torch.no_grad():
        wanted = trunk(pixels[:1]).numpy()
    rounded = sum(trunk.widths)
    assert made[..., rounded:] == pytest.approx(wanted[..., rounded:], abs=1e-3)
    assert np.linalg.norm(made - wanted) < 0.03 * np.linalg.norm(wanted)


def test_rounding_errors_cancel_on_inputs_that_vary_together():
    random = torch.Generator().manual_seed(0)
    weights, bias = torch.randn(8, 40, generator=random), torch.randn(8, generator=random)
    inputs = 100 + 30 * torch.randn(600, 1, generator=random)
    fitted, new = (inputs + torch.randn(600, 40, generator=random)).split(300)
    whole, whole_bias, scale = round_filters(weights, bias, fitted)
    assert whole.abs().max() <= 127
    assert torch.equal(whole, whole.round())
    errors = (new @ whole.T + whole_bias) * scale - (new @ weights.T + bias)
    plain = new @ ((weights / scale[:, None]).round() * scale[:, None] - weights).T
    assert errors.norm() < plain.norm() / 8
