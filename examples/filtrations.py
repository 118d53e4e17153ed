"""Two processes with almost the same law, which differ in when their outcome becomes known.

Both wait, and then jump up or down with equal odds. In one, a tiny first step gives the jump's direction away.
In the other, that step says nothing. A bet on the first can be won, so no test should call them alike.
"""

import numpy as np

from cudtw import signature_two_sample_test

COUNT, HINT = 50, 0.02


def sample(is_telling: bool, random: np.random.Generator) -> np.ndarray:
    jump, noise = random.choice([-0.5, 0.5], COUNT), random.choice([-0.5, 0.5], COUNT)
    hint = HINT * (jump if is_telling else noise)
    return np.stack([np.zeros(COUNT), hint, hint, hint, hint + jump], axis=1)


def main() -> None:
    random = np.random.default_rng(0)
    telling, silent, silent_too = (sample(is_telling, random) for is_telling in (True, False, False))
    shared = {"add_time": True, "n_permutations": 99, "random_state": 0}
    higher = {"higher_order": True, "regularization": 1e-5, "time_step": 0.5}
    for name, X in {"Telling against silent": telling, "Silent against silent": silent_too}.items():
        plain_p, higher_p = (signature_two_sample_test(X, silent, **shared, **kind).pvalue for kind in ({}, higher))
        print(f"{name}: p-value {plain_p:.3f} with the plain kernel, {higher_p:.3f} with the higher-order one")


if __name__ == "__main__":
    main()
