"""Orthonormal bases of subspaces, and the interchange of a residual's coordinates in them."""

import torch
from torch import Tensor


def orthonormal(matrix: Tensor, variables: int) -> Tensor:
    """Orthonormalise a (width, variables × rank) matrix, and cut it into bases of (variables, width, rank)."""
    return torch.stack(torch.linalg.qr(matrix).Q.chunk(variables, dim=1))


def random_bases(width: int, variables: int, rank: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return orthonormal(torch.randn(width, variables * rank, generator=generator), variables)


def interchange(bases: Tensor, sources: Tensor, residual: Tensor) -> Tensor:
    """Give `residual` (width,) the coordinates of `sources` (variables, width) in each one's subspace."""
    change = torch.einsum("vd,vdr->vr", sources - residual, bases)
    return residual + torch.einsum("vdr,vr->d", bases, change)
