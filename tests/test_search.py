import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxspec import design
from jaxspec.design import Designs, genetic
from jaxspec.design.search import _combined
from jaxspec.imaging import Noise

# Catalogue, filters, cells. The corners: one for each cell, the whole catalogue, one filter.
SPACES = [(30, 4, 4), (12, 5, 9), (4, 4, 6), (3, 1, 4)]

breed = jax.jit(genetic.breed)


def distinct(tiles):
    return np.array([len(set(tile)) for tile in np.asarray(tiles).tolist()])


def neighbours_of(catalogue, count):
    return genetic.nearest_filters(np.random.default_rng(0).random((catalogue, 5)), count)


@given(seed=st.integers(0, 2**31 - 1), space=st.sampled_from(SPACES))
def test_operators_keep_exactly_n_filters(seed, space):
    catalogue, count, cells = space
    key = jax.random.key(seed)
    population = design.random_designs(key, 64, catalogue, count, cells)
    rates = design.Rates(selection=0.3, mutation=0.8)
    for key in jax.random.split(jax.random.key(seed), 5):
        tiles = np.asarray(population.tiles)
        assert tiles.shape == (64, cells)
        assert (distinct(tiles) == count).all()
        assert set(tiles.ravel()) <= set(range(catalogue))
        population = breed(key, population, jnp.ones(64), neighbours_of(catalogue, count), rates)


def test_random_designs_are_uniform():
    tiles = np.asarray(design.random_designs(jax.random.key(0), 30_000, 5, 2, 2).tiles)
    _, counts = np.unique(tiles, axis=0, return_counts=True)
    np.testing.assert_allclose(counts, np.full(20, 1500), rtol=0.1)


def test_roulette_draws_in_proportion_to_fitness():
    drawn = genetic.roulette(jax.random.key(0), jnp.array([1.0, 2.0, 4.0]), 70_000)
    np.testing.assert_allclose(np.bincount(drawn), [40_000, 20_000, 10_000], rtol=0.03)
    assert set(genetic.roulette(jax.random.key(0), jnp.zeros(3), 100).tolist()) == {0, 1, 2}


def test_crossover_exchanges_only_unshared_filters_at_its_rate():
    first = Designs(jnp.array([0, 1, 2]), jnp.array([0, 1, 2, 0]))
    second = Designs(jnp.array([5, 0, 6]), jnp.array([2, 2, 1, 0]))
    keys = jax.random.split(jax.random.key(0), 4000)
    one, two = jax.vmap(lambda key: genetic.crossover(key, first, second, 0.3))(keys)
    assert (np.sort(np.hstack([one.filters, two.filters])) == [0, 0, 1, 2, 5, 6]).all()
    assert (one.filters[:, 0] == 0).all()
    assert np.mean(one.filters[:, 1:] >= 5) == pytest.approx(0.3, abs=0.02)
    assert set(one.filters[:, 1].tolist()) == {1, 5, 6}


def test_each_mutation_happens_at_its_rate():
    angles = np.linspace(0, 1.5, 60)
    neighbours = genetic.nearest_filters(np.stack([np.cos(angles), np.sin(angles)], 1), 2)
    parent = Designs(jnp.array([10, 40]), jnp.array([0, 0, 0, 1, 1, 1]))
    keys = jax.random.split(jax.random.key(0), 8000)
    mutants = jax.vmap(lambda key: genetic.mutate(key, parent, neighbours, 0.15))(keys)
    moved = np.abs(mutants.filters - parent.filters).max(axis=1)
    copied = mutants.pattern.sum(axis=1) != 3
    swapped = (mutants.pattern != parent.pattern).any(axis=1)[~copied]
    assert set(moved.tolist()) == {0, 1, 2, 3, 4}
    np.testing.assert_allclose(
        [np.mean(moved > 0), copied.mean(), swapped.mean()], 0.15, atol=0.015
    )


@pytest.fixture(scope="module")
def small(gaussian_prior, responses):
    table = responses[::10]
    model = design.periodic_prior(gaussian_prior, (2, 2))
    return design.make_objective(model, table, gaussian_prior.signal, Noise(0.005)), table


def search(small, seed, count, rates, generations=10):
    objective, table = small
    key = jax.random.key(seed)
    first = design.random_designs(key, 100, len(table), count, 4)
    states = design.evolve(key, objective, first, genetic.nearest_filters(table, count), rates)
    return list(itertools.islice(states, generations))


@pytest.mark.parametrize("count", [3, 4])
def test_search_finds_the_enumerated_optimum(small, count):
    objective, table = small
    every = np.array(list(itertools.product(range(len(table)), repeat=4)))
    optimum = float(design.score(objective, every[distinct(every) == count]).min())
    for seed in range(5):
        *_, state = design.polish(objective, search(small, seed, count, design.Rates())[-1])
        assert state.best_error == pytest.approx(optimum, rel=1e-6)
        assert design.score(objective, state.best.tiles[None])[0] == pytest.approx(optimum)
        assert distinct([state.best.tiles]) == count


def test_only_elitism_keeps_the_best_alive(small):
    def best_alive(rates):
        return [float(state.errors.min()) for state in search(small, 0, 4, rates, 30)]

    assert (np.diff(best_alive(design.Rates())) <= 0).all()
    assert (np.diff(best_alive(design.PAPER_RATES)) > 0).any()


def test_selection_improves_the_population_and_counts_what_it_scored(small):
    states = search(small, 0, 4, design.PAPER_RATES, 30)
    assert np.median(states[-1].errors) < 0.7 * np.median(states[0].errors)
    assert states[-1].best_error == min(state.errors.min() for state in states)
    assert int(states[-1].scored) == 3000


def test_the_same_seed_gives_the_same_search(small):
    first, again, other = (search(small, seed, 4, design.Rates())[-1] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.population.tiles, again.population.tiles)
    assert not np.array_equal(first.population.tiles, other.population.tiles)


def test_a_generation_compiles_once(small, caplog):
    objective, table = small
    key, near = jax.random.key(0), genetic.nearest_filters(table, 4)
    states = design.evolve(
        key, objective, design.random_designs(key, 50, 13, 4, 4), near, design.Rates()
    )
    with jax.log_compiles():
        list(itertools.islice(states, 3))
    assert caplog.text.count("Finished XLA compilation of jit(_generation)") == 1


def test_moves_are_combined_unless_they_clash_or_repeat_or_drop_a_filter():
    start = Designs(np.array([0, 1, 2]), np.array([0, 1, 2, 2]))
    moves = [
        ([5, 1, 2], [0, 1, 2, 2]),
        ([6, 1, 2], [0, 1, 2, 2]),  # The same slot again.
        ([0, 5, 2], [0, 1, 2, 2]),  # Filter 5 a second time.
        ([0, 1, 2], [0, 1, 0, 2]),
        ([0, 1, 2], [0, 1, 2, 1]),  # Slot 2 would have no cell left.
    ]
    made = _combined(start, Designs(*map(np.array, zip(*moves, strict=True))))
    assert made.tiles.tolist() == 3 * [[5, 1, 2, 2]] + 2 * [[5, 1, 5, 2]]
