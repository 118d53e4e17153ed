"""A progress bar, on request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def rounds_bar(wanted: bool, title: str, most_rounds: int) -> Iterator[Callable[[float], None]]:
    """Gives the function to call after each round, with the inertia."""
    if not wanted:
        yield lambda inertia: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error

    with tqdm(total=most_rounds, desc=title, unit="round") as bar:

        def report(inertia: float) -> None:
            bar.set_postfix(inertia=f"{inertia:.6g}", refresh=False)
            bar.update()

        yield report
        bar.total = bar.n  # converging early is finishing
