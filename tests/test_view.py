"""The viewer, in a real browser."""

import re

import numpy as np
import pytest

from jaxspec.io.cubes import write_cube
from jaxspec.report import viewer
from jaxspec.spectra import VISIBLE, Cube
from tests.commands import browse, run

USER = """
  const slider = document.querySelector("#slider"), frame = document.querySelector(".frame");
  slider.value = 20;
  slider.dispatchEvent(new Event("input"));
  const zoom = document.querySelector("#zoom"), width = frame.offsetWidth;
  zoom.value = 2;
  zoom.dispatchEvent(new Event("input"));
  for (const [row, col] of [[0, 0], [6, 22]]) {
    const box = frame.getBoundingClientRect();
    frame.dispatchEvent(new MouseEvent("click", {
      clientX: box.left + box.width * (col + 0.5) / 30,
      clientY: box.top + box.height * (row + 0.5) / 20,
    }));
  }
  return {
    zoomed: frame.offsetWidth / width,
    heading: document.querySelector("h1").textContent,
    picks: [...document.querySelectorAll("li")].map((item) => item.textContent),
    line: [...[...document.querySelectorAll("polyline")].at(-1).points].map((point) => point.y),
    grey: [...document.querySelector("canvas").getContext("2d").getImageData(0, 6, 30, 1).data],
    picture: document.querySelector("img").naturalWidth,
    requests: performance.getEntriesByType("resource").length,
  };
"""


@pytest.mark.parametrize("step", [1, 2])
def test_the_slider_and_a_click_show_the_cubes_values(step, tmp_path, monkeypatch):
    values = np.random.default_rng(0).random((20 * step, 30 * step, 31))
    monkeypatch.setattr(viewer, "MOST_VALUES", 20 * 30 * 31)
    cube, page = tmp_path / "<i onclick=x>.h5", tmp_path / "page.html"
    write_cube(cube, Cube(values, VISIBLE, mask=np.indices(values.shape[:2]).sum(axis=0) > 0))
    run("view", cube, "--out", page)
    seen = browse(page, USER, tmp_path)

    row, spectrum = values[6 * step, ::step], values[6 * step, 22 * step]
    place, value = re.search(r"(row .*): (\S+) at 600 nm", seen["picks"][0]).groups()
    assert place == f"row {6 * step}, column {22 * step}"
    assert float(value) == pytest.approx(spectrum[20], abs=1e-4)
    assert seen["zoomed"] == pytest.approx(4, rel=0.05)
    assert seen["picks"][1].endswith("masked")
    assert np.corrcoef(seen["line"], spectrum)[0, 1] < -0.9999
    assert np.corrcoef(seen["grey"][::4], row[:, 20] ** (1 / 2.2))[0, 1] > 0.999
    assert (seen["heading"], seen["picture"], seen["requests"]) == (cube.name, 30, 0)
