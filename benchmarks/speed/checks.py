"""The numerical core on the default device, against float64 on the host.

Reduced-precision products, which are a GPU's default, would be off by about 1e-3.
"""

import jax
import numpy as np

from benchmarks import dense
from benchmarks.speed.inputs import PATCH, Inputs
from benchmarks.speed.measure import differ_by
from jaxspec import basis, design, metrics
from jaxspec.defaults import DEFAULT_NOISE
from jaxspec.design.posterior import periodic_density
from jaxspec.sparse import omp


def measure(inputs: Inputs) -> dict[str, str]:
    camera, patches = inputs.camera(2), inputs.patches(256)
    cells, exact = np.asarray(camera.responses, float)[camera.tile], patches.astype(float)
    sensing, variance = dense.sensing_matrix(cells, PATCH, PATCH), DEFAULT_NOISE**2
    readings = exact.reshape(len(exact), -1) @ sensing.T
    frames = jax.vmap(camera.operator)(patches)

    covariance = dense.covariance(periodic_density(inputs.gaussian, PATCH, PATCH))
    posterior = design.posterior_mse(
        design.periodic_prior(inputs.gaussian, (2, 2)), cells, variance
    )
    prior = inputs.dictionary
    sparse = design.sparse_mse(design.support_prior(prior, (2, 2)), cells, variance)

    spectra, unit = exact.reshape(-1, exact.shape[-1]), np.linalg.qr(readings.T)[0]
    vectors = basis.svd_basis(spectra, 3)
    indices, coefficients = omp(unit, readings, 5)
    estimate = exact[::-1]
    comparisons = {
        "Forward model": (frames.reshape(readings.shape), readings, 1e-5),
        "Posterior trace": (posterior, dense.posterior_mse(covariance, sensing, variance), 1e-4),
        "Eq. 9": (sparse, dense.sparse_mse(*dense.support_model(prior), sensing, variance), 1e-4),
        "SVD basis": (abs(vectors), abs(np.linalg.svd(spectra, False)[2][:3].T), 1e-4),
        "OMP": (coefficients, np.take_along_axis(readings @ unit, np.array(indices), 1), 1e-5),
        "RMSE": (metrics.rmse(estimate, exact), np.sqrt(np.mean((estimate - exact) ** 2)), 1e-5),
    }
    return {name: differ_by(*comparison) for name, comparison in comparisons.items()}
