"""The default objective: the error that the best linear estimator still makes.

For scene covariance C, sensing matrix P and noise covariance N, that is the posterior trace

    Tr(C - C P' (P C P' + N)^-1 P C).

It counts what the filters cannot see, as well as noise and aliasing. For a stationary scene on a
periodic patch, a mosaic mixes only frequencies that alias onto each other, so the formula splits
into one small system for each set of aliases. A symmetric lens only scales each frequency, and
crosstalk only mixes a tile's readings, so both keep that split.
"""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxspec.arrays import AnyArray, einsum, in_float64, product, pytree, static
from jaxspec.design.elimination import trace_of_solve
from jaxspec.design.objective import TileModel
from jaxspec.design.space import error_weights, require_tile
from jaxspec.imaging.spread import SHARP, Spread
from jaxspec.priors import gaussian
from jaxspec.priors.source import PriorSource

# Added to each reading's variance, so that noiseless twin or opaque channels stay solvable.
RELATIVE_FLOOR, _ABSOLUTE_FLOOR = 1e-10, 1e-20

_ALL_CROSSTALK = Spread(crosstalk=1.0).on(False)  # Each reading comes from its neighbours alone.

MOST_PAIR_ENTRIES = 2**24
"""Past this, tables stay factored: slower to score, but linear in the catalogue."""


@pytree
class PeriodicPrior(TileModel):
    """A Gaussian prior, factorised for one shape of tile. `periodic_prior` makes one.

    It has a small linear system for each set of frequencies that alias onto each other.

    Attributes:
        roots: A frequency's coefficients are its root times independent sources of unit variance.
        powers: What each source adds to the squared error if it is missed. Their errors are
            orthogonal.
        kinds: Which root each frequency of each system has.
        patterns: Each frequency's value at each cell, after the lens.
        weights: What a system's squared error adds to the mean squared error.
        leaks: What a unit of crosstalk adds to each cell's reading, from each cell's photosite.
        crosstalk: The share of a reading that comes from its neighbours, or None.
        tile: The tile's rows and columns.
        isotropic: Whether the lens treats rows and columns alike.
    """

    roots: Float[AnyArray, "kinds bands bands"]
    powers: Float[AnyArray, "kinds bands"]
    kinds: Int[AnyArray, "systems aliases"]
    patterns: Float[AnyArray, "systems cells aliases"]
    weights: Float[AnyArray, " systems"]
    leaks: Float[AnyArray, "systems cells cells"]
    crosstalk: ArrayLike | None
    tile: tuple[int, int] = static()
    isotropic: bool = static()

    @property
    def mixing(self) -> Float[AnyArray, "systems cells cells"]:
        """From what the photosites collect to the readings."""
        share = 0.0 if self.crosstalk is None else self.crosstalk
        return np.eye(self.cells) + self.leaks * share

    @property
    def source_powers(self) -> Float[AnyArray, "systems sources"]:
        """What each source of each system adds to the squared error if it is missed."""
        return self.powers[self.kinds].reshape(len(self.kinds), -1)

    def sense(
        self, responses: Float[AnyArray, "*cells bands"]
    ) -> Float[AnyArray, "systems readings _"]:
        """Compute what each reading takes from each source."""
        require_tile(responses, self.tile)
        systems, cells, aliases = self.patterns.shape
        flat = responses.reshape(-1, responses.shape[-1])
        by_alias = product(flat, self.roots)[self.kinds].swapaxes(1, 2)
        by_shot = by_alias.reshape(systems, -1, cells, aliases, flat.shape[1])
        sensed = (self.patterns[:, None, ..., None] * by_shot).reshape(*by_shot.shape[:3], -1)
        mixed = sensed if self.crosstalk is None else product(self.mixing[:, None], sensed)
        return mixed.reshape(systems, len(flat), -1)

    def mse(self, responses: AnyArray, variance: ArrayLike) -> Array:
        """Compute `posterior_mse`."""
        return posterior_mse(self, responses, variance)

    def symmetries(self) -> np.ndarray:
        """List the shifts, flips and transposition that a stationary, isotropic prior ignores."""
        cells = np.arange(self.cells).reshape(self.tile)
        views = [cells[::down, ::across] for down in (1, -1) for across in (1, -1)]
        views += [view.T for view in views if view.T.shape == self.tile and self.isotropic]
        shifted = [
            np.roll(view, by, (0, 1)).ravel() for view in views for by in np.ndindex(self.tile)
        ]
        return np.unique(shifted, axis=0)

    def tabulate(self, responses: Float[np.ndarray, "filters bands"]) -> "PosteriorTables":
        """Precompute every pair of a catalogue's filters or, if they are many, half of each."""
        prior = in_float64(self)
        roots = prior.roots
        moments = np.stack([roots @ roots.mT, roots * prior.powers[:, None] @ roots.mT])
        entries = np.einsum("fa,tkab->ftkb", responses, moments, optimize=True)
        if paired := entries[..., 0].size * len(responses) <= MOST_PAIR_ENTRIES:
            entries = np.einsum("ftkb,gb->fgtk", entries, responses, optimize=True)
        return PosteriorTables(
            prior,
            entries,
            responses=None if paired else responses,
            kinds=np.eye(len(roots))[prior.kinds],
            unmixing=None if self.crosstalk is None else np.linalg.inv(prior.mixing),
            total=np.asarray(prior.weights @ prior.source_powers.sum(axis=1)),
        )


def period(cells: int) -> int:
    """Choose the side of the periodic patch for a tile's side, so that every system is real."""
    return 8 if cells <= 2 else 2 * cells


def periodic_density(
    prior: gaussian.GaussianPrior, height: int, width: int
) -> Float[np.ndarray, "height width bands bands"]:
    """Compute the covariance of each orthonormal Fourier coefficient of a periodic patch.

    Every frequency of the prior gives its power to the nearest frequency of the patch.
    """

    def binning(side: int) -> np.ndarray:
        coarse = np.minimum(np.arange(side), side - np.arange(side))
        nearest = np.minimum(np.ceil(gaussian.FREQUENCIES * side / gaussian.PATCH - 0.5), side // 2)
        return side * (coarse[:, None] == nearest) / np.bincount(coarse)[coarse, None]

    shares = binning(height) @ gaussian.RING_SHARES @ binning(width).T
    return np.tensordot(shares, np.asarray(prior.rings, float), (0, 0))


def posterior_trace(
    priors: PriorSource, tile: tuple[int, int] | None, importance: ArrayLike, spread: Spread
) -> PeriodicPrior:
    """Build the objective that is named "posterior"."""
    return periodic_prior(priors.gaussian(), tile, importance, spread)


def periodic_prior(
    prior: gaussian.GaussianPrior,
    tile: tuple[int, int] | None,
    importance: ArrayLike = 1.0,
    spread: Spread = SHARP,
) -> PeriodicPrior:
    """Factorise a prior once for the posterior trace, in float64 on the host.

    On a periodic patch, each frequency's covariance is written as ``root @ root.T``.

    Args:
        prior: The scenes' statistics.
        tile: Its rows and columns, or None for a camera with every channel at every pixel.
        importance: The weight of each band's squared error. Or a task matrix L, (outputs, bands),
            which makes the error that of ``L @ spectrum``.
        spread: The camera's lens and crosstalk.

    Returns:
        The model that `posterior_mse` and `make_objective` take.

    Example:
        >>> prior = priors.fit_gaussian(np.random.default_rng(0).random((1, 64, 64, 3)))
        >>> model = design.periodic_prior(prior, (2, 2))
        >>> model.cells, len(model.symmetries())
        (4, 8)
    """
    rows, cols = tile or (1, 1)
    spread = in_float64(spread.on(tile is not None))
    height, width = period(rows), period(cols)
    density = periodic_density(prior, height, width)
    members, patterns, copies = [], [], []
    for (down, by_row, m), (across, by_col, n) in itertools.product(_aliases(rows), _aliases(cols)):
        members.append(list(itertools.product(down, across)))
        patterns.append(np.kron(by_row, by_col))
        copies.append(m * n)
    frequencies, waves = np.array(members), np.array(patterns)
    cycles = np.moveaxis(frequencies / (height, width), -1, 0)[:, :, None]

    pairs = np.sort(frequencies) if height == width else frequencies
    distinct, kinds = np.unique(pairs.reshape(-1, 2), axis=0, return_inverse=True)
    variances, directions = np.linalg.eigh(density[distinct[:, 0], distinct[:, 1]])
    roots = directions * np.sqrt(variances.clip(0))[:, None]
    _, sizes, turns = np.linalg.svd(error_weights(importance, len(prior.mean)) @ roots)
    return PeriodicPrior(
        roots=roots @ turns.mT,
        powers=sizes**2,
        kinds=kinds.reshape(len(copies), -1),
        patterns=waves * spread.gain(*cycles),
        weights=np.array(copies) / (height * width * len(prior.mean)),
        leaks=waves * (_ALL_CROSSTALK.gain(*cycles) - 1) @ waves.mT,
        crosstalk=spread.crosstalk,
        tile=(rows, cols),
        isotropic=spread.lens.shape == spread.lens.T.shape
        and np.allclose(spread.lens, spread.lens.T),
    )


def _aliases(cells: int) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """List the sets of aliases along one axis: frequencies, a real basis and mirror copies."""
    side = period(cells)
    spacing = side // cells
    sets = []
    for base in range(spacing // 2 + 1):
        frequencies = base + spacing * np.arange(cells)
        self_mirrored = 2 * base % spacing == 0
        # A set that is its own mirror has the real Hartley basis. Any other has at most two
        # members, and is real once the phase of its base frequency is taken out.
        waves = frequencies if self_mirrored else frequencies - base
        angles = 2 * np.pi * np.outer(np.arange(cells), waves) / side
        basis = (np.cos(angles) + np.sin(angles)) / np.sqrt(cells)
        sets.append((np.minimum(frequencies, side - frequencies), basis, 1 if self_mirrored else 2))
    return sets


def posterior_mse(
    prior: PeriodicPrior, responses: Float[AnyArray, "*cells bands"], noise_variance: ArrayLike
) -> Float[Array, ""]:
    """Compute ``Tr(C - C P' (P C P' + N)^-1 P C)``, for each value of the cube.

    It is the mean squared error of the best linear estimate.

    Args:
        prior: From `periodic_prior`. It gives C, and the lens and crosstalk in P.
        responses: (rows, cols, bands) for a tile, (shots, rows, cols, bands) for a rig, or
            (channels, bands) for a wheel, exposure included.
        noise_variance: In units of full scale squared: one number, or one for each cell or channel.

    Returns:
        The mean squared error. It has a gradient in the responses and the noise.

    Example:
        >>> even = priors.fit_gaussian(np.ones((1, 64, 64, 1)))  # One band, of power 1.
        >>> model = design.periodic_prior(even, None)  # Its patch has 64 pixels.
        >>> print(f"{design.posterior_mse(model, np.ones((1, 1)), 64.0):.2f}")
        0.50
    """
    sensed = prior.sense(jnp.asarray(responses))
    variance = jnp.broadcast_to(noise_variance, responses.shape[:-1]).ravel()
    readings = len(variance)
    variance += RELATIVE_FLOOR * jnp.sum(sensed**2, axis=-1) + _ABSOLUTE_FLOOR

    # Readings are linear in unit normals, the scene's and then the noise's. The error is what is
    # left of the scene's once their span is projected out: a sum of squares, so nothing cancels.
    noise = jnp.sqrt(variance)[..., None] * jnp.eye(readings)
    span, _ = jnp.linalg.qr(jnp.concatenate([sensed, noise], axis=-1).mT)
    sources = sensed.shape[-1]
    unseen = jnp.eye(sources, sources + readings) - einsum("sir,sjr->sij", span[:, :sources], span)
    missed = prior.source_powers * jnp.sum(unseen**2, axis=-1)
    return jnp.sum(prior.weights * missed.sum(axis=-1))


@pytree
class PosteriorTables:
    """`posterior_mse` for the filters of one catalogue. It needs float64."""

    prior: PeriodicPrior
    entries: Float[AnyArray, "filters filters 2 kinds"] | Float[AnyArray, "filters 2 kinds bands"]
    """``f S g'`` and ``f S S g'``, for filters f and g and each kind of frequency; or, if
    `responses` are given, those products without their last factor."""
    responses: Float[AnyArray, "filters bands"] | None
    kinds: Float[AnyArray, "systems aliases kinds"]
    """Marks the kind of each frequency."""
    unmixing: Float[AnyArray, "systems cells cells"] | None
    """Undoing crosstalk loses nothing, and leaves the sharp camera with correlated noise."""
    total: Float[AnyArray, ""]
    """The error of a blind camera."""

    def mse(
        self, cells: Int[Array, "cells designs"], variance: Float[Array, "cells designs"]
    ) -> Float[Array, " designs"]:
        """Score designs, given each cell's filter and its noise variance."""
        rows, cols = np.tril_indices(len(cells))
        shots = len(cells) // self.prior.cells  # A wheel's channels are shots of one cell.
        patterns = jnp.tile(self.prior.patterns, (1, shots, 1))
        mixing = einsum("spa,sak->psk", patterns[:, rows] * patterns[:, cols], self.kinds)
        if self.responses is None:
            pairs = self.entries[cells[rows], cells[cols]]
        else:
            products = einsum("djtkb,dib->djtki", self.entries[cells.T], self.responses[cells.T])
            pairs = products.transpose(1, 4, 0, 2, 3)[rows, cols]
        sensed, explained = einsum("psk,pdtk->tpsd", mixing, pairs)
        diagonal = (rows == cols)[:, None, None]
        if self.unmixing is None:
            sensed += jnp.where(diagonal, variance[rows, None] + RELATIVE_FLOOR * sensed, 0)
        else:
            unmixing = jnp.kron(np.eye(shots), self.unmixing)
            noise = einsum("spc,cd->psd", unmixing[:, rows] * unmixing[:, cols], variance)
            sensed += noise + jnp.where(diagonal, RELATIVE_FLOOR * sensed, 0)
        gained = einsum("s,sd->d", self.prior.weights, trace_of_solve(sensed, explained))
        return jnp.maximum(self.total - gained, 0)

    def design_bytes(self, cells: int) -> int:
        """Estimate the memory that `mse` takes for each design."""
        systems, _, kinds = self.kinds.shape
        factored = 0 if self.responses is None else cells * self.entries.size // len(self.entries)
        return 8 * (4 * cells**2 * (systems + kinds) + factored)
