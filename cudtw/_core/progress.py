"""A progress bar, on request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .checks import flag


@contextmanager
def progress_bar(wanted: bool, title: str, most: int, unit: str) -> Iterator[Callable[..., None]]:
    """Gives the function to call after some steps, by default one, with any figures to show by name."""
    if not flag(wanted, "progress"):
        yield lambda steps=1, **figures: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error

    with tqdm(total=most, desc=title, unit=unit) as bar:

        def advance(steps: int = 1, **figures: float) -> None:
            bar.set_postfix({name: f"{figure:.6g}" for name, figure in figures.items()}, refresh=False)
            bar.update(steps)

        yield advance
        bar.total = bar.n  # converging early is finishing
