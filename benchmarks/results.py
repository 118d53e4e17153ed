"""A group's rows as a file, and as a Markdown table."""

import json
from pathlib import Path
from typing import NamedTuple

from .harness import Figure, Row

FOLDER = Path(__file__).with_name("results")
HEADINGS = "Case", "Precision", "cudtw", "Best peer", "Ratio", "Limit", "Target", "Met"


class Results(NamedTuple):
    group: str
    hardware: str
    rows: list[Row]

    def save(self) -> None:
        rows = ",\n".join(json.dumps(row._asdict(), default=lambda number: number.item()) for row in self.rows)
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{self.group}.json").write_text(
            f'{{"hardware": {json.dumps(self.hardware)}, "rows": [\n{rows}\n]}}\n'
        )

    @classmethod
    def load(cls, group: str) -> "Results":
        saved = json.loads((FOLDER / f"{group}.json").read_text())
        rows = [Row(**row) for row in saved["rows"]]
        for place, row in enumerate(rows):
            ours = row.ours if isinstance(row.ours, str) else Figure(*row.ours)
            rows[place] = row._replace(ours=ours, peer=row.peer and (row.peer[0], Figure(*row.peer[1])))
        return cls(group, saved["hardware"], rows)


def compared(row: Row) -> tuple[str, str, str]:
    """Our figure, the peer's, and how many times faster ours is."""
    ours = f"{row.ours} ({row.note})" if row.note else str(row.ours)
    if row.peer is None:
        return ours, "", ""
    return ours, f"{row.peer[0]}: {row.peer[1]}", f"{row.peer[1].seconds / row.ours.seconds:.3g}x"


def cells_of(row: Row) -> tuple[str, ...]:
    verdict = "no peer installed" if row.is_met is None else "yes" if row.is_met else "**no**"
    return row.name, row.dtype, *compared(row), row.limit, row.target, verdict if row.target else ""


def table(headings: tuple[str, ...], lines: list[tuple[str, ...]]) -> str:
    """Without its empty columns."""
    used = [column for column in range(len(headings)) if not lines or any(line[column] for line in lines)]
    lines = [headings, ("---",) * len(headings), *lines]
    return "\n".join(as_line([line[column] for column in used]) for line in lines)


def as_line(cells: tuple[str, ...] | list[str]) -> str:
    return f"| {' | '.join(cells)} |"
