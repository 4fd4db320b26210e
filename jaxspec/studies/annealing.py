"""Simulated annealing, the baseline that Wu et al. (2019) have for narrow bands."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray
from jaxspec.design.genetic import mutate
from jaxspec.design.objective import Objective, score
from jaxspec.design.space import Designs

_HOTTEST, _COLDEST = 0.05, 1e-4  # Temperatures, as parts of the error.


def anneal(
    key: Array,
    objective: Objective,
    chains: Designs,
    neighbours: Int[AnyArray, "filters near"],
    steps: int,
) -> tuple[Designs, Float[Array, " chains"]]:
    """Anneal each design by Metropolis steps among the paper's mutations, and score its end."""
    with objective.precision():
        return _anneal(jax.random.split(key, steps), objective, chains, neighbours)


@jax.jit
def _anneal(
    keys: Array, objective: Objective, chains: Designs, neighbours: Array
) -> tuple[Designs, Array]:
    type Chains = tuple[Designs, Array]

    def step(state: Chains, item: tuple[Array, Array]) -> tuple[Chains, None]:
        (designs, errors), (key, temperature) = state, item
        move_key, accept_key = jax.random.split(key)
        moves = jax.random.split(move_key, len(errors))
        tried = jax.vmap(mutate, (0, 0, None, None))(moves, designs, neighbours, 0.5)
        new = score(objective, tried.tiles)
        limit = errors * jnp.exp(temperature * jax.random.exponential(accept_key, errors.shape))
        choose = functools.partial(jax.vmap(jnp.where), new <= limit)
        return jax.tree.map(choose, (tried, new), state), None

    temperatures = jnp.geomspace(_HOTTEST, _COLDEST, len(keys))
    unscored = jnp.full(len(chains.filters), jnp.inf, jnp.float32)
    return jax.lax.scan(step, (chains, unscored), (keys, temperatures))[0]
