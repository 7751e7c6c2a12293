"""What is asked of each saved sample, through public names only.

The released code's answers were recorded with these same functions, so the two cannot drift apart.
"""

import numpy as np

import bayes_emul as be

KINDS = ("reality", "observation", "simulator", "discrepancy")


def decay(x, a, b):
    return a * np.exp(-b * x)


def decay_curve(t, a, b):
    return a * np.exp(-b * np.atleast_2d(t))


def two_outputs(x, a, b):
    return {"level": decay(x, a, b), "slope": -100 * b * decay(x, a, b)}


def by_metal(x, a, metal):
    return a * x + (0.1 if metal == "steel" else 0.0)


def ordered(a, b):
    return b < a


def dated(x, a, b, times):
    return decay(x, a, b) + times[0].day / 100


FUNCTIONS = {f.__name__: f for f in (decay, decay_curve, two_outputs, by_metal, ordered, dated)}


def load_sample(path, question):
    """The fit, given the functions that its file does not hold."""
    given = {}
    if simulator := question.get("simulator"):
        given["simulator"] = (
            FUNCTIONS[simulator]
            if isinstance(simulator, str)
            else {name: FUNCTIONS[each] for name, each in simulator.items()}
        )
    if constraints := question.get("constraints"):
        given["constraints"] = [FUNCTIONS[name] for name in constraints]
    return be.load(path, **given)


def answer(fit, question):
    """Arrays by name."""
    asked = _of_emulator if isinstance(fit, be.Emulator) else _of_posterior
    if "parameters" in question:
        asked = _of_match
    return {name: np.asarray(values, float) for name, values in asked(fit, question)}


def _of_emulator(emulator, question):
    if question.get("needs_test_runs"):
        yield "mean", emulator.predict(question["x"]).mean
    else:
        for label, noise in (("", True), (" without noise", False)):
            prediction = emulator.predict(question["x"], noise=noise)
            yield f"mean{label}", prediction.mean
            yield f"sd{label}", prediction.sd
        yield "interval", emulator.predict(question["x"]).interval(0.9)


def _of_match(match, question):
    yield "fractions", match.fractions
    yield "implausibility", match.implausibility(question["parameters"])


def _of_posterior(posterior, question):
    for name, draws in posterior.draws.items():
        yield f"draws/{name}", draws
    for experiment in question.get("experiments", [None]):
        for kind in question["kinds"]:
            more = {"sd": question["sd"]} if kind == "observation" and "sd" in question else {}
            prediction = posterior.predict(question["x"], kind, experiment=experiment, **more)
            label = f"{experiment}/{kind}" if experiment else kind
            yield f"{label}/mean", prediction.mean
            yield f"{label}/sd", prediction.sd
