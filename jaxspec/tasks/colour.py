"""True colour, as CIELAB, with CIEDE2000 as its error."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxspec.arrays import AnyArray, matmul, pytree, safe_sqrt
from jaxspec.cie import xyz_responses
from jaxspec.errors import require
from jaxspec.spectra import Cube, Grid, covers, even_grid
from jaxspec.tasks.base import Map, OnBands

_KNEE = 6 / 29  # Where CIELAB's cube root gives way to a straight line.
_SEEN = even_grid(420, 670, 10)
# Of each term of CIEDE2000's weight on hue: its size, its turns for one of hue, and its phase.
_HUE_WAVES = (-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.2, 4, -63)


def has_colour(grid: Grid) -> bool:
    """Check that a grid holds all that the eye sees, to a quarter of a CIEDE2000 on a chart."""
    return covers(grid, _SEEN)


@pytree
class Colour(OnBands):
    """CIELAB for the CIE 1931 observer. Reflectances are seen under D65."""

    name = "colour"
    layers = "L*", "a*", "b*"
    measure = "Mean CIEDE2000"
    power = 1

    def __call__(self, cube: Cube) -> Map:
        require(
            cube.wavelengths == self.wavelengths or has_colour(cube.wavelengths),
            f"`task` colour: needs `wavelengths` from {_SEEN[0]:g} to {_SEEN[-1]:g} nm at least",
        )
        responses = xyz_responses(cube.wavelengths, cube.quantity)
        shares = matmul(cube.values, responses.T / responses.sum(axis=1))
        root = jnp.cbrt(jnp.maximum(shares, _KNEE**3))
        line = shares / (3 * _KNEE**2) + 4 / 29
        x, y, z = jnp.moveaxis(jnp.where(shares > _KNEE**3, root, line), -1, 0)
        return jnp.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)

    def residual(self, estimate: Map, truth: Map) -> Float[AnyArray, "height width _"]:
        """Give a vector whose length is CIEDE2000, as Sharma, Wu and Dalal (2005) state it."""
        pair = jnp.stack(jnp.broadcast_arrays(estimate, truth))
        lightness, a, b = jnp.moveaxis(pair, -1, 0)
        a *= 1.5 - _saturation(safe_sqrt(a**2 + b**2).mean(axis=0)) / 2
        chroma = safe_sqrt(a**2 + b**2)
        hue = jnp.degrees(jnp.arctan2(b, jnp.where(chroma > 0, a, 1)))
        turn = (hue[0] - hue[1] + 180) % 360 - 180
        mean_hue, mean_chroma = (hue[1] + turn / 2) % 360, chroma.mean(axis=0)

        hue_weight = 1 + sum(
            size * jnp.cos(jnp.radians(turns * mean_hue + phase))
            for size, turns, phase in _HUE_WAVES
        )
        from_grey = (lightness.mean(axis=0) - 50) ** 2
        in_lightness = (lightness[0] - lightness[1]) / (
            1 + 0.015 * from_grey / jnp.sqrt(20 + from_grey)
        )
        in_chroma = (chroma[0] - chroma[1]) / (1 + 0.045 * mean_chroma)
        chord = 2 * safe_sqrt(chroma[0] * chroma[1]) * jnp.sin(jnp.radians(turn / 2))
        in_hue = chord / (1 + 0.015 * mean_chroma * hue_weight)
        # The formula's cross term, for blues, is a shear of the chroma and hue axes.
        blue = jnp.exp(-(((mean_hue - 275) / 25) ** 2))
        shear = -_saturation(mean_chroma) * jnp.sin(jnp.radians(60 * blue))
        sheared = in_chroma + shear * in_hue, jnp.sqrt(1 - shear**2) * in_hue
        return jnp.stack([in_lightness, *sheared], axis=-1)


def _saturation(chroma: Array) -> Array:
    seventh = (chroma / 25) ** 7
    return safe_sqrt(seventh / (seventh + 1))
