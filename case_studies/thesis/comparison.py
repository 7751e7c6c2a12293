"""Chapter 4: chaos against Gaussian processes, over three classes of design and four orders."""

from math import comb

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayes_emul as be
from case_studies.common import publish_table
from case_studies.thesis.simulators import FRIEDMAN, PARK, TOY, thesis_processes

CLASSES = {1: "class 1: Sobol, n = N", 2: "class 2: Sobol, n = 2N", 3: "class 3: Gauss grid"}
LARGE_SOBOL = 4
METHODS = ["PC", "SE GP", "Matérn GP", "default"]
METRICS = ["RMSE", "mean", "sd", "P(+2 sd)", "P(+3 sd)", "density"]
_LARGEST_GRID = 1024


def run(options):
    rows, densities = [], {}
    for simulator in (TOY,) if options.quick else (TOY, PARK, FRIEDMAN):
        test = be.design(simulator.inputs, 200 if options.quick else 1000, seed=options.seed)
        for kind, order, replicate, x, chaos in designs(simulator, options):
            methods = {"PC": chaos, **thesis_processes(simulator(x), "quadratic")}
            if not options.quick or kind == 2:
                methods["default"] = None
            for label, method in methods.items():
                emulator = simulator.emulate(x, method, options.seed + replicate)
                check = be.validate(emulator, test, simulator(test), probability=0.95, seed=1)
                density = check.density()
                if simulator is TOY and replicate == 0 and kind in CLASSES:
                    densities.setdefault((order, kind), {})[label] = density
                case = {"simulator": simulator.name, "class": kind, "order": order, "runs": len(x)}
                rows.append(case | {"method": label} | metrics(check, density))
    results = pd.DataFrame(rows)
    results.to_csv(options.output / "comparison.csv", index=False, float_format="%.3g")
    publish(results, options.output)
    plot_errors(results).savefig(options.output / "comparison.png", dpi=70)
    plot_densities(densities).savefig(options.output / "densities.png", dpi=60)


def designs(simulator, options):
    """Table 4.1's designs as (class, order, replicate, inputs, chaos). Grids are not random."""
    inputs = simulator.inputs
    orders = (2,) if options.quick else (1, 2, 3, 4)
    for replicate in range(1 if options.quick else options.replicates):
        sobol = be.design(inputs, _LARGEST_GRID, kind="sobol", seed=options.seed + replicate)
        for order in orders:
            for kind in (1, 2):
                x = sobol[: kind * comb(len(inputs) + order, order)]
                yield kind, order, replicate, x, be.PolynomialChaos(order)
    orders = [order for order in orders if (order + 1) ** len(inputs) <= _LARGEST_GRID]
    for order in orders:
        grid = be.design(inputs, kind="gauss", degree=order)
        yield 3, order, 0, grid, be.PolynomialChaos(order, "tensor", "projection")
    if simulator is not TOY:
        yield LARGE_SOBOL, orders[-1], 0, sobol[: len(grid)], be.PolynomialChaos(orders[-1])


def metrics(check, density):
    """Each metric's distance from the simulator's value; the first three in output sds."""
    table = check.distribution()
    scale, step = table.loc["sd", "simulator"], np.diff(density.index[:2]).item()
    gaps = (table["emulator"] - table["simulator"]).abs() / [scale, scale, 1, 1]
    apart = (density["emulator"] - density["simulator"]).abs().sum() * step / 2
    inside = table["emulator"].between(table["simulator_lower"], table["simulator_upper"])
    figures = dict(zip(METRICS, [check.rmse / scale, *gaps, apart], strict=True))
    return figures | {"within bootstrap": inside.mean(), "coverage": check.coverage}


def publish(results, folder):
    cases = ["simulator", "class", "order", "runs"]
    errors = results.pivot_table("RMSE", cases, "method", "median", sort=False)
    title = "Median RMSE, in output sds (class 4: a Sobol design as large as the largest grid)"
    publish_table(errors.sort_index(level=[0, 1, 2]), title, folder / "rmse.md", digits=2)
    how = dict.fromkeys(METRICS, "median") | {"within bootstrap": "mean", "coverage": "mean"}
    summary = (
        results[results["class"].isin(CLASSES)].groupby(["class", "method"], sort=False).agg(how)
    )
    title = "Median error of each metric, over all simulators and orders"
    publish_table(summary, title, folder / "metrics.md", digits=2)


def plot_errors(results):
    names = results["simulator"].unique()
    figure = Figure(figsize=(10, 2.6 * len(names) + 0.6), layout="constrained")
    rows = figure.subplots(len(names), len(CLASSES), sharey="row", squeeze=False)
    for row, name in zip(rows, names, strict=True):
        for axes, (kind, title) in zip(row, CLASSES.items(), strict=True):
            part = results[(results["simulator"] == name) & (results["class"] == kind)]
            for colour, label in enumerate(METHODS):
                errors = part[part["method"] == label].groupby("runs")["RMSE"]
                axes.plot(errors.median(), "o-", color=f"C{colour}", label=label)
                span = errors.min().index, errors.min(), errors.max()
                axes.fill_between(*span, color=f"C{colour}", alpha=0.15, linewidth=0)
            axes.set(yscale="log", title=title if name == names[0] else "")
        row[0].set_ylabel(f"{name}: RMSE / sd")
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("runs; bands span the replicated designs", fontsize="medium")
    return figure


def plot_densities(densities):
    orders = sorted({order for order, _ in densities})
    figure = Figure(figsize=(10, 2 * len(orders) + 1), layout="constrained")
    rows = figure.subplots(len(orders), len(CLASSES), sharex=True, sharey=True, squeeze=False)
    for (order, kind), tables in densities.items():
        axes = rows[orders.index(order), kind - 1]
        axes.plot(tables["PC"]["simulator"], "k", linewidth=2.5, label="simulator")
        for colour, (label, table) in enumerate(tables.items()):
            axes.plot(table["emulator"], color=f"C{colour}", label=label)
            span = table.index, table["emulator_lower"], table["emulator_upper"]
            axes.fill_between(*span, color=f"C{colour}", alpha=0.12, linewidth=0)
        axes.set(ylim=(0, 0.6), title=CLASSES[kind] if order == orders[0] else "")
        axes.set_ylabel(f"density, order {order}" if kind == 1 else "")
    figure.legend(*rows[0, 1].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supxlabel("the toy simulator's output; bands are 95% intervals", fontsize="medium")
    return figure
