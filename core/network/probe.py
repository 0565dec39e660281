"""The linear classifier that a head starts from, in closed form.

It is discriminant analysis on the scores of a ridge regression. Regression alone seldom chooses a
class that lies between two others, as serrated lesions do. The scores are those that each group
gets when it is left out, so a direction is trusted only as far as it holds for a new patient.
"""

import torch
from torch import Tensor, nn

_RIDGE = 1.0
_NOISE = 0.03  # variance added to the scores, without which a few easy cases would imply certainty


def fit_probe(
    x: Tensor, *, labels: Tensor, cases: Tensor, groups: Tensor, classes: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias of a linear layer, from centred frames (frames, channels)."""
    case = torch.unique(cases, return_inverse=True)[1]
    frames = case.bincount()[:, None]

    def by_case(rows: Tensor) -> Tensor:
        means: Tensor = torch.zeros(len(frames), classes).index_add(0, case, rows) / frames
        return means

    members = by_case(nn.functional.one_hot(labels, classes).float())
    shares = members.mean(dim=0)
    # Over the cases these have no mean, and the same variance in every direction.
    codes = (torch.eye(classes) - shares) / shares.clamp(min=1e-6).sqrt()
    regression, scores = _ridge(x, codes[labels] - codes[labels].mean(dim=0), groups)
    middle = by_case(scores).mean(dim=0)
    scores = by_case(scores) - middle
    held = (members @ codes).T @ scores / len(scores)
    # A direction that did worse than chance is dropped, since reversing it would be a gamble.
    strengths, directions = torch.linalg.eigh((held + held.T) / 2)
    means = codes @ directions * strengths.clamp(min=0) @ directions.T
    errors = scores - members @ means
    scatter = errors.T @ errors / len(errors) + _NOISE * torch.eye(classes)
    weight = torch.linalg.solve(scatter, means.T).T
    priors = (members.sum(dim=0) + 0.5).log()
    bias = priors - priors.mean() - ((means / 2 + middle) * weight).sum(dim=1)
    return weight @ regression.T, bias


def _ridge(x: Tensor, y: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients, and each row's prediction by a regression without its group."""
    ridge = _RIDGE * torch.eye(min(x.shape))
    if len(x) < x.shape[1]:
        solved = torch.linalg.solve(x @ x.T + ridge, x)
    else:
        solved = torch.linalg.solve(x.T @ x + ridge, x.T).T
    coefficients = solved.T @ y
    errors = y - x @ coefficients
    sizes = torch.unique(groups, return_counts=True)[1].tolist()
    for rows in torch.split(groups.argsort(), sizes):
        leverage = solved[rows] @ x[rows].T + 1 / (len(x) + _RIDGE)
        errors[rows] = torch.linalg.solve(torch.eye(len(rows)) - leverage, errors[rows])
    return coefficients, y - errors
