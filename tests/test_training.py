"""The parts of the training engine."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec import basis
from jaxspec.imaging import Camera
from jaxspec.recipes import load_recipe
from jaxspec.scene import Photo, Scene
from jaxspec.settings import AugmentSettings, TrainingSettings
from jaxspec.spectra import Cube
from jaxspec.threads import ahead
from jaxspec.training import linear
from jaxspec.training.augment import relight
from jaxspec.training.batches import Sampler
from jaxspec.training.scenes import Sample, Stored
from jaxspec.workflows.train import data
from jaxspec.workflows.train.command import plan_of

RANDOM = np.random.default_rng(0)
CAMERA = Camera(RANDOM.random((2, 5)) / 5, (1.0, 2.0, 3.0, 4.0, 5.0), ("a", "b"))


def stored(values, **more):
    return dataclasses.replace(Stored.of(Cube(values, CAMERA.wavelengths)), **more)


def planned(settings):
    return plan_of(settings, AugmentSettings(), 0)


def loss(settings, *arrays):
    return planned(settings).update.loss(*arrays)


def flat(level):
    return stored(np.full((12, 14, 5), level))


def test_a_batch_depends_on_the_seed_and_step_alone():
    scenes = [stored(RANDOM.random((12, 14, 5))) for _ in range(3)]
    first, again, later, reseeded = (
        Sampler(scenes, [], 8, 4, AugmentSettings(), seed)(step).spectra
        for seed, step in ((0, 7), (0, 7), (0, 8), (1, 7))
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, later)
    assert not np.array_equal(first, reseeded)


def test_every_scene_has_its_turn_and_even_single_patches_their_synthetic_share():
    own, mixing = [flat(n) for n in (1, 2, 3)], AugmentSettings(synthetic=0.25)
    sampler = Sampler(own, [flat(8)], 1, 2, mixing, 0, dimming=0.5)
    drawn = [sampler(step).spectra[0, 0, 0, 0] for step in range(16)]
    assert sorted(drawn) == [1] * 4 + [2] * 4 + [3] * 4 + [4] * 4


def test_patches_are_flipped_both_ways_or_not_at_all():
    scene = stored(np.arange(4.0).reshape(2, 2, 1) * np.ones(5))
    for flips, corners in ((True, {0, 1, 2, 3}), (False, {0})):
        batch = Sampler([scene], [], 64, 2, AugmentSettings(flips), 0)(0)
        assert set(batch.spectra[:, 0, 0, 0]) == corners


def test_validation_rows_and_padding_are_masked():
    rows = np.arange(1.0, 13)[:, None, None] * np.ones((12, 5, 5))
    batch = Sampler([stored(rows, reserved=slice(4, 7))], [], 64, 6, AugmentSettings(), 0)(0)
    assert set(batch.spectra[batch.mask].ravel()) == set(range(1, 13)) - {5, 6, 7}
    assert not batch.mask[:, :, 5].any()


def test_prefetching_keeps_the_order_and_runs_only_a_little_ahead():
    made = []
    stream = ahead(lambda step: made.append(step) or step, range(1000), threads=2)
    assert list(itertools.islice(stream, 5)) == [0, 1, 2, 3, 4]
    stream.close()
    assert 5 <= len(made) < 10


def test_scenes_are_stored_once_and_again_if_they_are_read_another_way():
    reads, values = [], RANDOM.random((70, 90, 5), np.float32)

    def load():
        reads.append("a")
        return Cube(values, CAMERA.wavelengths, mask=values[..., 0] > 0.5)

    scene = Scene("a", "digest", load, (Photo(CAMERA.name, str, lambda: values[..., :2]),))
    for each in (scene, scene, dataclasses.replace(scene, reading="--scale 2")):
        [stored] = data.stored([each], CAMERA, recorded=True)
        patch = Sample.of(stored.read(60, 62, 8), 5)
    assert reads == ["a", "a"]
    np.testing.assert_array_equal(patch.spectra, values[60:68, 62:70])
    np.testing.assert_array_equal(patch.readings, values[60:68, 62:70, :2])
    np.testing.assert_array_equal(patch.mask, values[60:68, 62:70, 0] > 0.5)


@pytest.mark.parametrize("recorded", [False, True])
def test_relit_readings_match_their_spectra_within_full_scale(recorded):
    spectra = RANDOM.random((500, 1, 2, 5)) * [[0.1], [1]]
    readings = (spectra @ CAMERA.responses.T)[..., : 2 * recorded]
    batch = Sample(spectra, readings, np.ones((500, 1, 2), bool))
    relit = relight(jax.random.key(0), CAMERA, batch, AugmentSettings(exposure=1, tint=0.1))
    np.testing.assert_allclose(relit.readings, relit.spectra @ CAMERA.responses.T, atol=1e-6)
    assert relit.spectra.max() == pytest.approx(1)
    # All three cosines are 1 in the first band.
    spread = np.log(relit.spectra / spectra)[:, 0, 0, 0].std()
    assert spread == pytest.approx(np.sqrt(np.log(2) ** 2 / 3 + 3 * 0.1**2), rel=0.1)


def test_losses_are_their_formulas_over_unmasked_pixels():
    truth, mask = RANDOM.random((2, 3, 3, 5)) ** 4, RANDOM.random((2, 3, 3)) > 0.3
    estimate = jnp.asarray(RANDOM.random(truth.shape))
    errors = np.abs(np.array(estimate, float) - truth)[mask]
    relative = np.mean(errors / np.maximum(truth[mask], 0.01))
    expected = {"rmse": np.sqrt(np.mean(errors**2)), "L1": errors.mean(), "mrae": relative}
    expected["l1 + 0.5*mrae"] = errors.mean() + relative / 2
    for name, value in expected.items():
        assert float(loss(TrainingSettings(loss=name), estimate, truth, mask)) == pytest.approx(
            value, 1e-5
        )


@pytest.mark.parametrize("name", ["rmse", "l1", "mrae"])
@pytest.mark.parametrize("counted", [True, False])
def test_losses_and_gradients_stay_finite_on_zeros(name, counted):
    black, mask = jnp.zeros((2, 3, 3, 5)), np.full((2, 3, 3), counted)
    value, gradient = jax.value_and_grad(loss, 1)(TrainingSettings(loss=name), black, black, mask)
    assert value == 0
    assert np.isfinite(gradient).all()


def test_the_recipes_follow_the_papers_schedules():
    def by_epoch(name, epochs):
        settings = dataclasses.replace(load_recipe(name).training, steps_per_epoch=7)
        return settings.epochs, [
            float(planned(settings).learning_rate(7 * epoch)) for epoch in epochs
        ]

    stepped = 35, pytest.approx([1e-5, 1e-5, 1e-6, 1e-7, 1e-8], rel=1e-5)
    assert by_epoch("ntire_clean", [0, 9, 10, 29, 34]) == stepped
    assert by_epoch("ntire_real", [0, 9, 10, 29, 34]) == stepped
    cosine = [2e-4 * (1 + np.cos(np.pi * epoch / 60)) for epoch in (0, 20, 59)]
    assert by_epoch("real_world", [0, 20, 59]) == (60, pytest.approx(cosine, rel=1e-4))


@pytest.mark.parametrize("damage", [lambda b: b[:200], lambda b: b[:300] + bytes(40) + b[340:]])
def test_a_damaged_store_is_made_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSPEC_CACHE", str(tmp_path))
    scene = Scene("a", "another", lambda: Cube(np.ones((4, 4, 5)), CAMERA.wavelengths))
    for _ in range(2):
        [stored] = data.stored([scene], CAMERA, recorded=False)
        assert stored.read().all()
        [path] = (tmp_path / "scenes").iterdir()
        path.write_bytes(damage(path.read_bytes()))


@pytest.mark.parametrize("side", [5, 70, None])
def test_a_store_too_large_for_memory_gives_the_same_patches(side, monkeypatch):
    monkeypatch.setattr(data, "_LARGEST_IN_MEMORY", 0)
    values = np.random.default_rng(0).random((90, 80, 5), np.float32)
    cube = Cube(values, CAMERA.wavelengths, mask=values[..., 0] > 0.5)
    [stored] = data.stored([Scene("a", "large", lambda: cube)], CAMERA, recorded=False)
    assert isinstance(stored.planes(), np.memmap)
    expected = np.dstack([values, cube.mask])[7:, 3:][:side, :side]
    np.testing.assert_array_equal(stored.read(7, 3, side), expected)


def test_more_tries_favour_the_places_with_detail():
    values = np.ones((40, 40, 5))
    values[:20] = RANDOM.random((20, 40, 5))
    batches = (Sampler([stored(values)], [], 400, 2, AugmentSettings(), 0, tries=n) for n in (1, 3))
    flat_shares = [np.mean(sampler(0).spectra == 1) for sampler in batches]
    assert flat_shares == pytest.approx([1 / 2, 1 / 8], abs=0.07)


def test_gathered_pixels_give_the_least_squares_fit_of_the_unmasked_ones():
    spectra = RANDOM.random((2, 30, 20, 5)) @ np.diag(np.geomspace(1, 1e-3, 5))
    masks = RANDOM.random((2, 30, 20)) > 0.3
    first, second = (
        [Stored.of(Cube(values, CAMERA.wavelengths, mask=mask))]
        for values, mask in zip(spectra, masks, strict=True)
    )
    key = jax.random.key(0)
    earlier = linear.gather(key, CAMERA, None, first).products
    pixels, known = linear.gather(key, CAMERA, None, second, earlier), spectra[masks]
    assert (pixels.total, pixels.typical) == (len(known), pytest.approx(np.mean(known**2) ** 0.5))
    expected = np.linalg.lstsq(known @ CAMERA.responses.T, known)[0]
    np.testing.assert_allclose(basis.regress(pixels.pairs), expected, atol=1e-3)
    responses, rank = basis.estimate_response(pixels.pairs)
    np.testing.assert_allclose(responses, CAMERA.responses, atol=1e-3)
    assert rank == 5
