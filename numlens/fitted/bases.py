"""Orthonormal bases of subspaces, and the interchange of a residual's coordinates in them."""

import torch
from torch import Tensor


def orthonormal(matrix: Tensor, variables: int) -> Tensor:
    """(width, variables × rank) to (variables, width, rank)."""
    return torch.stack(torch.linalg.qr(matrix).Q.chunk(variables, dim=1))


def random_bases(width: int, variables: int, rank: int, seed: int) -> Tensor:
    return orthonormal(torch.randn(width, variables * rank, generator=torch.Generator().manual_seed(seed)), variables)


def interchange(bases: Tensor, sources: Tensor, residual: Tensor) -> Tensor:
    """Give `residual` (width,) the coordinates of `sources` (variables, width) in each one's subspace."""
    return residual + torch.einsum("vdr,vr->d", bases, torch.einsum("vd,vdr->vr", sources - residual, bases))
