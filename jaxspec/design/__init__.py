"""Choosing filters and their arrangement: objectives, and the search over them."""

from jaxspec.design.conditions import Conditions
from jaxspec.design.constraints import Constraints, satisfy
from jaxspec.design.genetic import PAPER_RATES, Rates, nearest_filters
from jaxspec.design.objective import Objective, camera_mse, make_objective, score, shard
from jaxspec.design.posterior import PeriodicPrior, periodic_prior, posterior_mse
from jaxspec.design.search import SearchState, evolve, polish
from jaxspec.design.space import Designs, random_designs
from jaxspec.design.sparse import SupportPrior, sparse_mse, support_prior

__all__ = [
    "PAPER_RATES",
    "Conditions",
    "Constraints",
    "Designs",
    "Objective",
    "PeriodicPrior",
    "Rates",
    "SearchState",
    "SupportPrior",
    "camera_mse",
    "evolve",
    "make_objective",
    "nearest_filters",
    "periodic_prior",
    "polish",
    "posterior_mse",
    "random_designs",
    "satisfy",
    "score",
    "shard",
    "sparse_mse",
    "support_prior",
]
