"""The report in a real browser."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import bayes_emul as be
from bayes_emul.report.held_out import held_out_validation

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
PARAMETER, DESIGN, OUTPUT = "<b id=injected>k</b>", 'a & "$x^$"', "</table>y/µm"
CHAOS = be.AdaptiveChaos(max_terms=10, warmup=20, draws=20, retry=False)
STACK = be.Stack([CHAOS, be.GaussianProcess(kernel="matern52")], folds=3)

# The report allows no scripts, so a second page frames it and says what the browser made of it.
INSPECTOR = """<iframe src="report.html" width="{width}" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
document.querySelector('pre').textContent = JSON.stringify({{
  text: page.body.innerText, status: page.querySelector('section').className,
  sections: all('h2').map(h => h.textContent), drawn: all('img').map(i => i.naturalWidth > 0),
  injected: all('#injected, script').length,
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
}})"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def emulator():
    design, parameter = np.random.default_rng(0).uniform(size=(2, 24))
    x = {DESIGN: design, PARAMETER: parameter}
    return be.emulate(x, {OUTPUT: np.sin(2 * design) + parameter}, method=STACK, seed=1)


def inspect_in_browser(folder, width):
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium for this test.")
    (folder / "inspector.html").write_text(INSPECTOR.format(width=width))
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
        f"--user-data-dir={folder / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [browser, *flags, "--dump-dom", (folder / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    return json.loads(unescape(re.search(r"<pre>(.*)</pre>", dom, re.DOTALL)[1]))


def test_a_posteriors_report(emulator, tmp_path):
    design = np.linspace(0.1, 0.9, 6)
    field = be.Observations({DESIGN: design}, {OUTPUT: np.sin(2 * design) + 0.5}, sd=0.02)
    posterior = be.Calibration(emulator, field, [PARAMETER]).sample(seed=1234, draws=20)
    be.write_report(posterior, tmp_path / "report.html")
    seen = inspect_in_browser(tmp_path, width=420)
    assert seen["sections"] == [
        *("Parameters", "Fit to the field data", "Discrepancy", "Emulator validation"),
        *("Sensitivity", "Convergence", "Settings and versions"),
    ]
    assert len(seen["drawn"]) >= 8 and all(seen["drawn"])
    assert (seen["injected"], seen["fetched"], seen["overflow"]) == (0, 0, 0)
    assert all(text in seen["text"] for text in (PARAMETER, DESIGN, OUTPUT, "1234", be.__version__))
    # Twenty draws are too few, and the page says so before anything else.
    assert seen["status"] == "bad"
    assert seen["text"].index(posterior.warnings[0]) < seen["text"].index("Parameters\n")


def test_an_emulators_report(tmp_path):
    x = np.linspace(0, 1, 12)
    constant = be.emulate(x, np.full(12, 3.0), method=be.PolynomialChaos())
    projected = be.PolynomialChaos(estimator="projection")
    grid = be.design({"x": (0, 1)}, kind="gauss", degree=3)
    unchecked = be.emulate(
        grid, np.exp(grid["x"].to_numpy()), inputs={"x": (0, 1)}, method=projected
    )
    for fit, words in (
        (constant, "no check found a problem"),
        (unchecked, "could not be validated"),
    ):
        be.write_report(fit, tmp_path / "report.html")
        assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_stacks_validation_is_that_of_its_fit(emulator):
    recorded = emulator.summary()["held_out_rmse"].item()
    assert held_out_validation(emulator).rmse == pytest.approx(recorded)
