"""Reconstructors: pytrees of fitted arrays that, called on readings, return a cube's values."""

from jaxspec.basis import wiener_matrix
from jaxspec.reconstruct.base import Footprint, Reconstructor
from jaxspec.reconstruct.bilinear import Demosaiced, build_bilinear
from jaxspec.reconstruct.iterative import IterativeWiener
from jaxspec.reconstruct.linear import Linear
from jaxspec.reconstruct.mixture import Mixture, build_mixture
from jaxspec.reconstruct.network import Network
from jaxspec.reconstruct.own import OwnFunction
from jaxspec.reconstruct.polynomial import RootPolynomial
from jaxspec.reconstruct.ppid import PPID, build_ppid
from jaxspec.reconstruct.pretrained import Pretrained, build_pretrained
from jaxspec.reconstruct.sparse import Sparse, build_sparse
from jaxspec.reconstruct.system import Origin, System
from jaxspec.reconstruct.tile_means import TileMeans, build_tile_means
from jaxspec.reconstruct.tiling import recover, recover_strips
from jaxspec.reconstruct.uncalibrated import Demosaicer, fit_demosaicer
from jaxspec.reconstruct.uncertainty import Uncertainty
from jaxspec.reconstruct.wiener import Wiener, build_wiener

__all__ = [
    "PPID",
    "Demosaiced",
    "Demosaicer",
    "Footprint",
    "IterativeWiener",
    "Linear",
    "Mixture",
    "Network",
    "Origin",
    "OwnFunction",
    "Pretrained",
    "Reconstructor",
    "RootPolynomial",
    "Sparse",
    "System",
    "TileMeans",
    "Uncertainty",
    "Wiener",
    "build_bilinear",
    "build_mixture",
    "build_ppid",
    "build_pretrained",
    "build_sparse",
    "build_tile_means",
    "build_wiener",
    "fit_demosaicer",
    "recover",
    "recover_strips",
    "wiener_matrix",
]
