"""Constraints, enumeration, weights, patterns, coatings and tolerances."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import shift

import jaxspec as js
from jaxspec import design
from jaxspec.design import Conditions, Constraints, enumeration, genetic, posterior, tolerance
from jaxspec.design.coating import BandPasses, fit_coating
from jaxspec.design.patterns import binary_tree
from jaxspec.imaging import Noise, channel_responses
from jaxspec.settings import DesignSettings

KEY, NOISE, FILTERS = jax.random.key(0), Noise(0.005, 1e-4), 7
PRICES = np.array([1.0, 9.0, 2.0, 5.0, 3.5, 7.0, 4.0])


@pytest.fixture(scope="module")
def table(responses):
    return responses[62:92:4][:FILTERS]


@pytest.fixture(scope="module")
def model(gaussian_prior):
    return design.periodic_prior(gaussian_prior, (2, 2))


@pytest.fixture(scope="module")
def objective(model, table, gaussian_prior):
    return design.make_objective(model, table, gaussian_prior.signal, NOISE)


def every_tile(count, cells, filters=FILTERS):
    tiles = itertools.product(range(filters), repeat=cells)
    return np.array([tile for tile in tiles if len(set(tile)) == count])


def breaks(tile, required, pattern, budget):
    same = all(
        (a == b) == (p == q)
        for a, p in zip(tile, pattern, strict=True)
        for b, q in zip(tile, pattern, strict=True)
    )
    return not (same and set(required) <= set(tile) and PRICES[list(set(tile))].sum() <= budget)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    required=st.integers(0, FILTERS - 1),
    pattern=st.permutations([0, 1, 1, 2]),
    spare=st.floats(0, 8),
    paper=st.booleans(),
)
def test_no_returned_design_breaks_a_constraint(
    objective, table, seed, required, pattern, spare, paper
):
    budget = PRICES[required] + np.sort(np.delete(PRICES, required))[:2].sum() + spare
    rules = Constraints(np.array([required]), np.array(pattern), PRICES, np.asarray(budget))
    bound, key = dataclasses.replace(objective, constraints=rules), jax.random.key(seed)
    first = design.satisfy(rules, design.random_designs(key, 40, FILTERS, 3, 4), seed)
    rates = design.PAPER_RATES if paper else design.Rates()
    *_, bred = itertools.islice(
        design.evolve(key, bound, first, genetic.nearest_filters(table, 3), rates), 8
    )
    *_, polished = design.polish(bound, bred)
    returned = [*first.tiles, bred.best.tiles, polished.best.tiles, *polished.population.tiles]
    assert not any(breaks(tile.tolist(), [required], pattern, budget) for tile in returned)

    tiles = every_tile(3, 4)
    errors, allowed = (
        design.score(bound, tiles),
        [not breaks(t, [required], pattern, budget) for t in tiles],
    )
    np.testing.assert_array_equal(np.isfinite(errors), allowed)
    assert float(polished.best_error) == pytest.approx(float(errors.min()), rel=1e-5)


@pytest.mark.parametrize("tile", [(2, 2), (2, 3), (3, 3)])
def test_declared_symmetries_leave_the_posterior_unchanged(gaussian_prior, table, tile):
    model = design.periodic_prior(gaussian_prior, tile)
    objective = design.make_objective(model, table, gaussian_prior.signal, NOISE)
    cells = np.arange(tile[0] * tile[1]) % FILTERS
    errors = design.score(objective, cells[model.symmetries()])
    assert len(errors) == {(2, 2): 8, (2, 3): 12, (3, 3): 72}[tile]
    np.testing.assert_allclose(errors, errors[0], rtol=1e-6)


@pytest.mark.parametrize("kind", ["posterior", "sparse"])
@pytest.mark.parametrize(
    "rules",
    [Constraints(), Constraints(np.array([4])), Constraints(pattern=np.array([0, 1, 1, 2]))],
)
def test_enumeration_has_every_value_of_the_unreduced_one(
    kind, rules, model, table, gaussian_prior, dictionary_for
):
    if kind == "sparse":
        model = design.support_prior(dictionary_for((2, 2)), (2, 2))
    objective = design.make_objective(model, table, gaussian_prior.signal, NOISE)
    listed, tiles = (
        enumeration.enumerate_designs(FILTERS, 3, model.symmetries(), rules),
        every_tile(3, 4),
    )
    errors = dict(zip(map(tuple, tiles), np.asarray(design.score(objective, tiles)), strict=True))
    reduced = np.array(
        [errors[tuple(tile)] for tile in np.asarray(listed[np.arange(len(listed))].tiles)]
    )
    allowed = np.array(list(errors.values()))[np.asarray(rules.allows(tiles))]
    assert np.abs(allowed[:, None] / reduced - 1).min(axis=1).max() < 1e-6
    assert len(reduced) == len(allowed) if kind == "sparse" else len(reduced) <= len(allowed) / 2
    assert len(allowed) == enumeration.count_choices(
        FILTERS, 3, rules
    ) * enumeration.count_patterns(3, 4, rules)


def test_factored_tables_give_the_same_errors_in_linear_memory(
    objective, model, table, gaussian_prior, monkeypatch
):
    monkeypatch.setattr(posterior, "MOST_PAIR_ENTRIES", 0)
    factored = design.make_objective(model, table, gaussian_prior.signal, NOISE)
    tiles = every_tile(3, 4)
    np.testing.assert_allclose(
        design.score(factored, tiles), design.score(objective, tiles), rtol=1e-6
    )
    assert (
        model.tabulate(np.tile(table, (10, 1))).entries.size == 10 * factored.tables[0].entries.size
    )


def test_of_several_lights_the_worst_counts(model, catalogue, gaussian_prior):
    filters, ramp = catalogue.values[62:92:4], np.linspace(0.1, 1, 16)
    lit = np.array([channel_responses(filters, light) for light in (ramp, ramp[::-1])])
    tiles, conditions = (
        np.array([[0, 1, 2, 3], [7, 6, 5, 4]]),
        Conditions(gaussian_prior.signal, NOISE),
    )
    each = [
        [design.camera_mse(model, conditions, light[t.reshape(2, 2)]) for t in tiles]
        for light in lit
    ]
    assert set(np.argmax(each, axis=0)) == {0, 1}
    both = design.make_objective(model, lit, gaussian_prior.signal, NOISE)
    np.testing.assert_allclose(design.score(both, tiles), np.max(each, axis=0), rtol=1e-3)


def test_weights_give_the_weighted_posterior_trace(gaussian_prior, table):
    weights, channels = np.linspace(0, 2, 16), table[::2]
    expected = 0
    for scene in posterior.periodic_density(gaussian_prior, 8, 8).reshape(-1, 16, 16):
        cross = scene @ channels.T
        left = scene - cross @ np.linalg.solve(channels @ cross + 1e-5 * np.eye(4), cross.T)
        expected += weights @ np.diag(left) / (64 * 16)
    model = design.periodic_prior(gaussian_prior, None, weights)
    assert float(model.mse(channels, 1e-5)) == pytest.approx(expected, rel=1e-3)


def test_weights_apply_to_eq_9(dictionary_for, table):
    prior, weights = dictionary_for((2, 2)), np.linspace(0.1, 2, 16)
    sensing, expected = np.tile(table[:4].reshape(2, 2, 16), (4, 4, 1)), 0
    for support, chance in zip(prior.supports, prior.probabilities, strict=True):
        atoms = np.array(prior.atoms[..., support], float)
        estimator = atoms @ np.linalg.pinv(
            np.einsum("hwb,hwbk->hwk", sensing, atoms).reshape(64, -1)
        )
        expected += chance * 1e-5 * np.mean(weights * np.sum(estimator**2, axis=-1))
    actual = design.support_prior(prior, (2, 2), weights).mse(sensing[:2, :2], 1e-5)
    assert float(actual) == pytest.approx(float(expected), rel=2e-3)


def test_the_binary_tree_is_miaos():
    published = [[1, 7, 2, 8], [5, 3, 6, 4], [2, 8, 1, 7], [6, 4, 5, 3]]
    assert len(set(zip(binary_tree(8, (4, 4)).ravel(), np.ravel(published), strict=True))) == 8
    assert binary_tree(3, (2, 2)).tolist() == [[0, 1], [2, 0]]
    assert binary_tree(8, (3, 3)) is None


def test_a_coating_is_a_local_optimum_of_the_objective(model, gaussian_prior, grid):
    conditions, pattern = Conditions(gaussian_prior.signal, NOISE), np.arange(4).reshape(2, 2)
    start = BandPasses(np.array([500.0, 530, 560, 590]), np.full(4, 40.0))
    best, mse = fit_coating(model, conditions, np.full((1, 16), 1 / 16), pattern, start, grid)

    def error(knobs):
        return design.camera_mse(model, conditions, BandPasses(*knobs).on(grid)[pattern] / 16)

    nudged = np.array(best) + np.random.default_rng(0).normal(0, 8, (30, 2, 4))
    nudged[:, 0] = nudged[:, 0].clip(400, 700)
    assert mse == pytest.approx(float(error(best)), rel=1e-3)
    assert mse < min(0.6 * error(start), jax.vmap(error)(nudged).min())


def test_a_mismatched_camera_errs_as_the_dense_formula_says(model, gaussian_prior, table):
    assumed = table[:4].reshape(2, 2, 16)
    actual = shift(assumed, (0, 0, 0.3), order=1, mode="nearest") * 1.05
    density = posterior.periodic_density(gaussian_prior, 8, 8)
    lags = (np.indices((8, 8)).reshape(2, -1, 1) - np.indices((8, 8)).reshape(2, 1, -1)) % 8
    scene = np.fft.ifft2(density, axes=(0, 1)).real[*lags].transpose(0, 2, 1, 3).reshape(1024, 1024)
    believed, true = (
        (np.eye(64)[..., None] * np.tile(r, (4, 4, 1)).reshape(64, 16)).reshape(64, -1)
        for r in (assumed, actual)
    )
    gain = scene @ believed.T @ np.linalg.inv(believed @ scene @ believed.T + 1e-6 * np.eye(64))
    missed = np.eye(1024) - gain @ true
    expected = (np.sum(missed @ scene * missed) + 1e-6 * np.sum(gain**2)) / 1024
    sensed = model.sense(assumed), model.sense(actual)
    found = tolerance.mismatched_mse(model, *sensed, np.full(4, 1e-6))
    assert found == pytest.approx(expected, rel=1e-4)


def test_perturbations_have_their_stated_size(grid):
    levels = js.Tolerances(shift=3.0, transmission=0.04, crosstalk=0.1)
    random = np.random.default_rng(0)
    drawn = [tolerance.perturb(random, levels, np.eye(16)[[3, 9]], grid) for _ in range(3000)]
    filters, crosstalk = map(np.array, zip(*drawn, strict=True))
    gains = filters[:, 0].sum(axis=1)
    assert np.std(filters[:, 0] @ grid / gains) == pytest.approx(3, rel=0.05)
    assert np.std(gains) == pytest.approx(0.04, rel=0.05)
    assert (crosstalk.mean(), crosstalk.max()) == pytest.approx((0.1, 0.2), rel=0.05)


@pytest.mark.parametrize("wide", [False, True])
def test_prices_may_add_up_to_the_budget_but_not_a_cent_more(wide):
    scale = 100_000 if wide else 1
    with jax.enable_x64(wide):
        prices = scale * np.array([0.1, 0.2, 0.2 + 0.01 / scale])
        rules = Constraints(prices=prices, budget=np.asarray(0.3 * scale))
        assert rules.allows(np.array([[0, 1, 1, 1], [0, 2, 2, 2]])).tolist() == [True, False]


def test_only_our_search_has_a_smaller_population_on_a_large_tile():
    ours, published = (DesignSettings(tile="8x8", paper=each).resolved() for each in (False, True))
    assert (ours.population, published.population) == (298, 5000)
