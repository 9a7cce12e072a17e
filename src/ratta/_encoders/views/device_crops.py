"""All the crops of an image in two matrix products, for a device on which that beats Pillow."""

import torch
from torch import Tensor

from ratta._encoders.views.kinds import Views, random_crop

_VIEWS_AT_ONCE = 25
_PIXEL_CENTRE = 0.5


def crops(image: Tensor, size: int, views: Views) -> Tensor:
    """[3, height, width] to [views.count, 3, size, size]: the crops of `real_view`, to within rounding."""
    _, height, width = image.shape
    drawn = [random_crop(width, height, views.seed, at) for at in range(1, views.count + 1)]
    left, top, right, bottom = image.new_tensor([box for box, _, _ in drawn]).T
    flipped = torch.tensor([flip for _, flip, _ in drawn], device=image.device)
    down = _filters(top, bottom, height, size)
    across = _filters(left, right, width, size)
    across = torch.where(flipped[:, None, None], across.flip(1), across)
    pairs = zip(down.split(_VIEWS_AT_ONCE), across.split(_VIEWS_AT_ONCE), strict=True)
    return torch.cat([torch.einsum("vyh,chw,vxw->vcyx", rows, image, columns) for rows, columns in pairs])


def _filters(start: Tensor, end: Tensor, length: int, size: int) -> Tensor:
    """[views, size, length]: bilinear weights, widened when shrinking so that nothing aliases."""
    step = ((end - start) / size)[:, None, None]
    outputs = torch.arange(size, device=start.device) + _PIXEL_CENTRE
    inputs = torch.arange(length, device=start.device) + _PIXEL_CENTRE
    centres = start[:, None, None] + step * outputs[:, None]
    weights = (1 - (inputs - centres).abs() / step.clamp(min=1)).clamp(min=0)
    return weights / weights.sum(-1, keepdim=True)
