"""Relighting a batch, and what the camera then reads of it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxspec.arrays import matmul
from jaxspec.imaging import Camera, capture, linearise
from jaxspec.spectra import Cube
from jaxspec.training.options import AugmentSettings
from jaxspec.training.scenes import Sample

_WAVES = 3


def relight(key: Array, camera: Camera, batch: Sample, settings: AugmentSettings) -> Sample:
    """Give each patch another exposure and tint. The result always has its readings."""
    exposure_key, tint_key, noise_key = jax.random.split(key, 3)
    size, *_, bands = batch.spectra.shape
    stops = settings.exposure * jax.random.uniform(exposure_key, (size, 1, 1, 1), minval=-1)
    waves = np.cos(np.pi * np.outer(np.arange(_WAVES) + 1, np.linspace(0, 1, bands)))
    weights = settings.tint * jax.random.normal(tint_key, (size, 1, 1, _WAVES))
    tinted = batch.spectra * jnp.exp(matmul(weights, waves))

    # A pixel is dimmed as a whole to stay within full scale: clipping would bend its spectrum.
    ceiling = jnp.maximum(batch.spectra.max(axis=-1, keepdims=True), 1)
    gain = 2**stops / jnp.maximum(2**stops * tinted.max(axis=-1, keepdims=True) / ceiling, 1)
    if batch.readings.shape[-1]:
        readings = gain * (batch.readings + jax.vmap(camera.operator)(tinted - batch.spectra))
    else:
        keys = jax.random.split(noise_key, size)
        readings = jax.vmap(simulate_readings, (None, 0, 0))(camera, gain * tinted, keys)
    return Sample(gain * tinted, readings, batch.mask)


def simulate_readings(camera: Camera, spectra: Array | np.ndarray, key: Array) -> Array:
    """Simulate a camera's linear readings of spectra, after noise and encoding."""
    return linearise(camera, capture(camera, Cube(spectra, camera.wavelengths), key))
