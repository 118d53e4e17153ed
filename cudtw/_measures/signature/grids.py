"""The kernel of each prefix of one path with each prefix of another."""

import numpy as np

from ..._core.arrays import Array
from ..._core.limits import MAX_TABLE_CELLS
from ..._core.rule import Output
from ..._engine.call import Call
from .coarseness import warn_if_coarse
from .ladder import Ladder
from .scheme import Scheme
from .values import require_finite


def kernel_grids(call: Call, kernel: Scheme, rows: int, columns: int) -> Array:
    """(pairs, rows, columns), for the paths' points as they were given. Past a path's end it is 0."""
    xp, call = call.engine.xp, call.paired_up()
    n, m = (int(kernel.transform.lengths(np.array(count))) for count in (rows, columns))
    if n * m > (most := MAX_TABLE_CELLS // 2):  # each comes with its error
        raise ValueError(f"x and y give a grid of {n * m:,} cells, and the limit is {most:,}.")
    if kernel.is_auto:
        ladder = Ladder(call, kernel, Output.PREFIX_TABLE)
        paths, found = ladder.paths(), ladder.solve().values
    else:
        paths = kernel.paths(call)
        found = paths._replace(checks=False).values(kernel.sweep(call.dtype)._replace(output=Output.PREFIX_TABLE))
        if call.checks:
            warn_if_coarse(paths, kernel)
    found = found.reshape(-1, paths.x.longest, paths.y.longest)
    is_failed = np.isnan(found[:, -1, -1]) | (paths.x.lengths <= 0) | (paths.y.lengths <= 0)
    found[:, 0], found[:, :, 0] = 1, 1
    given = slice(int(kernel.transform.basepoint), None, 1 + kernel.transform.lead_lag)
    found, grids = found[:, given, given], xp.zeros((len(found), rows, columns), call.dtype)
    in_x, in_y = (xp.arange(batch.longest) < batch.lengths[:, None] for batch in (call.x, call.y))
    grids[:, : call.x.longest, : call.y.longest] = xp.where(in_x[:, :, None] & in_y[:, None, :], found, 0)
    grids[is_failed] = np.nan
    if call.checks:
        require_finite(call, kernel, abs(grids).max(axis=(1, 2)))
    return grids
