"""Table 2, and the study of inert inputs."""

import numpy as np

import bayes_emul as be
from case_studies.paper_simulations.settings import FUNCTIONS, METHODS
from case_studies.replication import Study, beside_published, score_emulator

TEST_RUNS = 100
PUBLISHED = {
    ("F1", "published gPC"): (0.0115, 0.065, 0.982),
    ("F1", "published GP"): (0.1083, 0.180, 1.0),
    ("F1", "published treed GP"): (0.0145, 0.185, 1.0),
    ("F2", "published gPC"): (0.0125, 0.068, 0.958),
    ("F2", "published GP"): (0.0407, 0.562, 1.0),
    ("F2", "published treed GP"): (0.0306, 0.456, 0.999),
    ("F3", "published gPC"): (0.0176, 0.093, 0.935),
    ("F3", "published GP"): (0.0897, 1.143, 1.0),
    ("F3", "published treed GP"): (0.0669, 0.996, 0.999),
    ("F4", "published gPC"): (0.0141, 0.094, 0.947),
    ("F4", "published GP"): (0.0282, 0.470, 1.0),
    ("F4", "published treed GP"): (0.0294, 0.443, 1.0),
}


def four_functions(study: Study) -> None:
    def trial(seed: int) -> list[dict]:
        rows = []
        for name, problem in FUNCTIONS.items():
            runs = 50 if study.options.quick else problem.runs
            x, y, _ = problem.draw(runs + TEST_RUNS, seed)
            held, settings = np.arange(len(y)) >= runs, {"inputs": problem.inputs, "seed": seed}
            for label, method in METHODS.items():
                scores = score_emulator(study, x, y, held, method, **settings)
                rows.append({"function": name, "method": label} | scores)
        return rows

    trials = study.replicate("table2", 50, trial)
    table = beside_published(trials, ["function", "method"], PUBLISHED)
    study.publish("table2", "Table 2: predicting 100 held-out runs", table)


def two_peaks(x: np.ndarray) -> np.ndarray:
    """Zhou's (1998) function of (n, 2) points in the unit square."""
    peaks = [np.exp(-50 * np.sum((x - centre) ** 2, axis=1)) for centre in (1 / 3, 2 / 3)]
    return 50 / (2 * np.pi) * sum(peaks)


def inert_inputs(study: Study) -> None:
    runs, counts = (40, [3]) if study.options.quick else (200, [0, 3, 8, 18])
    methods = METHODS | {"plain GP": be.GaussianProcess(kernel="squared_exponential")}

    def trial(seed: int) -> list[dict]:
        everything = np.random.default_rng(seed).random((runs + TEST_RUNS, 2 + max(counts)))
        y, held = two_peaks(everything[:, :2]), np.arange(len(everything)) >= runs
        rows = []
        for inert in counts:
            x = everything[:, : 2 + inert]
            laws = {f"x{j + 1}": (0, 1) for j in range(2 + inert)}
            for label, method in methods.items():
                scores = score_emulator(study, x, y, held, method, inputs=laws, seed=seed)
                rows.append({"inert inputs": inert, "method": label} | scores)
        return rows

    table = beside_published(study.replicate("inert", 5, trial), ["inert inputs", "method"], {})
    study.publish("inert", "Two peaks in two inputs, among inert inputs", table)
