"""Which images of `tiles` are labelled, for defects.py and patchcore.py alike. It needs NumPy alone."""

from collections.abc import Iterator

import numpy as np

GOOD = "no defect"
BUDGETS = (30, 90)
SEEDS = 10


def draws(sites: np.ndarray, count: int, by_site: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to label and the rows to test. `by_site` gives each half of the exposures to one."""
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        order = random.permutation(len(sites))
        if by_site:
            names = random.permutation(np.unique(sites))
            teaches = np.isin(sites[order], names[: len(names) // 2])
            yield order[teaches][:count], order[~teaches]
        else:
            yield order[:count], order[count:]
