import pytest
import torch

from polypdesk.core.network import probe


def fitted(x, labels, groups):
    weight, bias = probe.fit_probe(
        x - x.mean(0), labels=labels, cases=groups, groups=groups, classes=3
    )
    return lambda new: ((new - x.mean(0)) @ weight.T + bias).softmax(dim=1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("channels", [5, 200])
def test_a_groups_scores_are_those_of_a_regression_without_it(channels):
    x, y, groups = torch.randn(60, channels), torch.randn(60, 3), torch.randint(12, (60,))
    x, y = (x - x.mean(0)) / channels**0.5, y - y.mean(0)
    scores = probe._ridge(x, y, groups)[1]
    design = torch.cat([x, torch.ones(60, 1)], dim=1)
    for out in groups == groups.unique()[:, None]:
        rest = design[~out]
        refit = torch.linalg.solve(rest.T @ rest + torch.eye(channels + 1), rest.T @ y[~out])
        assert torch.allclose(scores[out], design[out] @ refit, atol=1e-4)


def test_a_class_between_two_others_is_found():
    labels = torch.arange(90) % 3
    chances = fitted(labels[:, None] + 0.2 * torch.randn(90, 4), labels, torch.arange(90))
    assert chances(torch.arange(3.0)[:, None].expand(3, 4)).diagonal().min() > 0.8


def test_many_frames_of_one_class_do_not_move_the_boundary():
    groups = torch.cat([torch.arange(0, 90, 3).repeat(9), torch.arange(90)])
    x = torch.eye(3)[groups % 3] + 0.3 * torch.randn(90, 3)[groups]
    assert fitted(x, groups % 3, groups)(torch.eye(3)).diagonal().min() > 0.9


def test_what_only_tells_groups_apart_gives_no_confidence():
    groups = torch.arange(60).repeat(4)
    x = (torch.randn(60, 300)[groups] + 0.1 * torch.randn(240, 300)) / 300**0.5
    assert fitted(x, groups % 3, groups)(torch.randn(200, 300) / 300**0.5).amax(1).mean() < 0.45


def test_one_group_of_one_class_is_enough_to_answer():
    same = torch.zeros(4, dtype=torch.int64)
    assert fitted(torch.randn(4, 9), same, same)(torch.randn(5, 9)).argmax(1).tolist() == [0] * 5
