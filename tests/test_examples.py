"""The numerical core's reference: each public name is documented, and its example runs."""

import doctest
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxspec as js
from jaxspec import basis, design, imaging, metrics, priors, reconstruct, sparse

MODULES = {
    module.__name__.removeprefix("jaxspec."): module
    for module in (basis, design, imaging, metrics, priors, reconstruct, sparse)
}
PUBLIC = {
    f"{topic}.{name}": getattr(module, name)
    for topic, module in MODULES.items()
    for name in module.__all__
    if callable(getattr(module, name))
}
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name):
    names = {"np": np, "jnp": jnp, "jax": jax, "js": js, **MODULES}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), names, name, "", 0)
    report = []
    assert not doctest.DocTestRunner().run(example, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_arguments_its_result_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    parts = [f"{argument}: " for argument in inspect.signature(PUBLIC[name]).parameters]
    assert [part for part in (*parts, "Returns:", "Example:", ">>>") if part not in text] == []
