"""Sparse coding: pursuit, dictionary learning and the choice of training patches."""

from jaxspec.sparse.learning import initial_dictionary, ksvd, ksvd_step
from jaxspec.sparse.pursuit import omp, synthesise
from jaxspec.sparse.selection import select_by_volume

__all__ = ["initial_dictionary", "ksvd", "ksvd_step", "omp", "select_by_volume", "synthesise"]
