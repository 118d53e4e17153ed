"""From a long table, with ragged series and gaps, to a cluster for each id. Needs pandas."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import cudtw

DAILY_SHAPES = {
    "office": lambda day: (abs(day - 0.55) < 0.2) * 1.0,
    "home": lambda day: np.exp(-300 * (day - 0.3) ** 2) + np.exp(-300 * (day - 0.75) ** 2),
    "street light": lambda day: (abs(day - 0.5) > 0.25) * 1.0,
}


def meter_readings(kinds: dict[str, str]) -> pd.DataFrame:
    """A made-up day of each meter, at its own rate and a little early or late. The rows are shuffled."""
    random, parts = np.random.default_rng(0), []
    for meter, kind in kinds.items():
        day = np.linspace(0, 1, random.integers(70, 130), endpoint=False)
        load = DAILY_SHAPES[kind](day + random.uniform(-0.08, 0.08)) + random.normal(0, 0.05, len(day))
        power = np.where(random.random(len(day)) < 0.05, np.nan, random.uniform(1, 50) * (1 + load))
        times = pd.Timestamp("2025-03-01") + pd.to_timedelta(day, "D")
        parts.append(pd.DataFrame({"meter": meter, "time": times, "power": power}))
    return pd.concat(parts).sample(frac=1, random_state=0, ignore_index=True)


def main() -> None:
    kinds = {f"M{number:02}": kind for number, kind in enumerate([*DAILY_SHAPES] * 20)}
    table = meter_readings(kinds)
    print(f"{table.head()}\n{len(table)} rows, {table['power'].isna().sum()} missing")

    series = cudtw.series_from_table(table, id="meter", time="time")
    model = make_pipeline(cudtw.SeriesImputer(), cudtw.SeriesScaler(), cudtw.DTWKMeans(3, n_init=3, random_state=0))
    labels = pd.Series(model.fit_predict(series), index=list(series))

    found = pd.DataFrame({"kind": kinds, "cluster": labels})
    print(pd.crosstab(found["kind"], found["cluster"]))
    print(f"Agreement with the meters' kinds: {adjusted_rand_score(found['kind'], found['cluster']):.2f}")


if __name__ == "__main__":
    main()
