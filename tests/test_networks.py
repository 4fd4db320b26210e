import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec import basis, inputs
from jaxspec.imaging import Camera
from jaxspec.networks import activations, convolutions, functional, hscnn_d, mst, zyynet
from jaxspec.reconstruct import Network
from jaxspec.settings import Architecture, AugmentSettings, TrainingSettings
from jaxspec.training.step import start, train_step
from jaxspec.training.store import Sample

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        (Architecture("hscnn-d"), 4_925_983),
        (Architecture("hscnn-d", 32, 30, stacks=1, bias=False), 4_645_504),
        (Architecture("zyynet"), 31_792_415),
        (Architecture("hscnn-r"), 1_238_303),
        (Architecture("mst++"), 1_619_625),
    ],
)
def test_parameter_counts_are_the_published_ones(architecture, count):
    weights = jax.eval_shape(lambda: functional.initial_weights(architecture, 3, 31, KEY))
    assert sum(leaf.size for leaf in weights.values()) == count


@pytest.mark.parametrize("name", ["compact", "hscnn-d", "hscnn-r", "zyynet", "mst++"])
def test_every_network_learns_a_tiny_problem(name):
    """Five bands from two channels, on an odd size. Each reading has one right spectrum."""
    shade = np.random.default_rng(1).random((4, 1, 1, 1)) + np.linspace(0, 0.3, 11)[:, None]
    spectra = np.float32(np.sin(2 * shade + np.arange(5)) ** 2 * np.ones((9, 1, 1)))
    camera = Camera(np.eye(5, dtype=np.float32)[[0, 1]], (1.0, 2.0, 3.0, 4.0, 5.0), ("a", "b"))
    batch = Sample(spectra, spectra[..., :0], np.ones(spectra.shape[:3], bool))
    settings = TrainingSettings(1, 200, loss="rmse", learning_rate=1e-2)
    network = Network(Architecture(name, 8, 1, stacks=1), 5, inputs.direct(2))
    learner = start(jax.jit(Network.initialised)(network, KEY), settings)
    plain = AugmentSettings(exposure=0, tint=0)
    for step in range(settings.steps):
        learner, loss = train_step(learner, camera, batch, KEY, step, settings, plain)
    assert loss < 0.25 * np.sqrt(spectra.var(axis=(0, 1, 2)).mean())


def test_a_dense_block_sees_all_that_came_before(monkeypatch):
    monkeypatch.setattr(hscnn_d, "_GROUP", 2)
    stack, images = (
        hscnn_d.Stack(2, 2, 3, True, nnx.Rngs(0)),
        jnp.asarray(RANDOM.random((1, 4, 4, 2))),
    )
    features = stack.stem(images)
    for block in stack.blocks:
        block.squeeze.bias[...] += 0.3
        new = jax.nn.relu(block.fuse(block.paths(jax.nn.relu(block.squeeze(features)))))
        features = jnp.concatenate([features, new], axis=-1)
    np.testing.assert_allclose(stack(images), features, atol=1e-6)


@pytest.mark.parametrize("size", [(3, 5), (1, 1)])
def test_mixing_before_doubling_is_a_convolution_of_the_bilinear_image(size):
    def reference(coarse, kernel):
        doubled = jax.image.resize(coarse, (2, 2 * size[0], 2 * size[1], 4), "bilinear")
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(doubled, kernel, (1, 1), "SAME", None, None, layout)

    assert_same_with_gradients(zyynet.convolve_doubled, reference, (2, *size, 4), (3, 3, 4, 2))


def test_gelu_and_its_gradient_are_the_exact_ones():
    assert_same_with_gradients(
        activations.gelu, lambda x: jax.nn.gelu(x, approximate=False), (2, 5, 6, 3)
    )


@pytest.mark.parametrize(
    ("layer", "size", "stride", "side"),
    [
        ("Depthwise", 3, 1, 6),
        ("Conv3", 3, 1, 6),
        ("Conv3", 3, 1, 18),
        ("Halving", 4, 2, 6),
        ("Pointwise", 1, 1, 6),
    ],
)
def test_layers_and_their_gradients_are_xlas_convolutions(layer, size, stride, side):
    convolve, shape = {
        "Depthwise": (convolutions.depthwise, (9, 3)),
        "Conv3": (convolutions.dense, (3, 3, 3, 2)),
        "Halving": (convolutions.halving, (4, 4, 3, 2)),
        "Pointwise": (convolutions.pointwise, (3, 2)),
    }[layer]

    def reference(images, kernel):
        kernel, padding = kernel.reshape(size, size, -1, shape[-1]), [(size // 3,) * 2] * 2
        layout, groups = ("NHWC", "HWIO", "NHWC"), 3 // kernel.shape[2]
        return jax.lax.conv_general_dilated(
            images, kernel, (stride, stride), padding, None, None, layout, groups
        )

    assert_same_with_gradients(convolve, reference, (2, side, side + 2, 3), shape)


def test_the_gram_matrix_and_its_gradient():
    assert_same_with_gradients(
        convolutions.gram, lambda x: jnp.einsum("hwi,hwj->ij", x, x), (4, 5, 3)
    )


def assert_same_with_gradients(function, reference, *shapes):
    def results(f, *arguments):
        value, back = jax.vjp(f, *arguments)
        return value, *back(jnp.sin(jnp.arange(value.size, dtype=value.dtype)).reshape(value.shape))

    arguments = [np.float32(RANDOM.normal(size=shape)) for shape in shapes]
    both = (jax.jit(results, static_argnums=0)(f, *arguments) for f in (function, reference))
    for actual, expected in zip(*both, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_attention_is_across_the_channels_of_each_head():
    layer, image = mst.Attention(6, 2, nnx.Rngs(0)), RANDOM.normal(size=(4, 5, 6))
    layer.sharpness[...] = jnp.array([2.0, 5.0])[:, None, None]
    q, k, v = (
        image.reshape(20, 6) @ np.array(each.kernel[...], float)
        for each in (layer.query, layer.key, layer.value)
    )
    q, k, heads = q / np.linalg.norm(q, axis=0), k / np.linalg.norm(k, axis=0), []
    for own, scale in ((slice(0, 3), 2), (slice(3, 6), 5)):
        weights = np.exp(scale * k[:, own].T @ q[:, own])
        heads.append(v[:, own] @ (weights / weights.sum(axis=1, keepdims=True)).T)
    position = layer.position(jnp.asarray(v).reshape(1, 4, 5, 6)).reshape(20, 6)
    expected = np.hstack(heads) @ layer.projection.kernel[...] + position
    np.testing.assert_allclose(layer(jnp.asarray(image)[None]).reshape(20, 6), expected, atol=1e-5)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_the_coefficient_stage_is_eq_5_for_any_n(size):
    responses, vectors = RANDOM.random((3, 9)), basis.svd_basis(RANDOM.random((40, 9)), size)
    readings = RANDOM.random((7, 3))
    expected = readings @ np.linalg.pinv(responses @ np.array(vectors, float)).T
    actual = inputs.coefficients(responses, vectors)(jnp.asarray(readings))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_whitening_decorrelates_but_leaves_a_dead_channel_alone():
    readings = RANDOM.random((500, 3)) @ (np.eye(3) + 0.3)
    white = inputs.whitened(readings, 500, 3)(jnp.asarray(readings))
    np.testing.assert_allclose(white.T @ white / 500, np.eye(3), atol=1e-4)
    assert np.abs(inputs.whitened(readings * [1, 1, 0], 500, 3).matrix).max() < 20
