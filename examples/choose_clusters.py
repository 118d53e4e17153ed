"""Chooses the number of clusters of a real data set by its silhouette, and draws them."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.metrics import adjusted_rand_score

import cudtw

from .demo import load


def main(picture: Path) -> None:
    X, classes, _, _ = load("Trace")
    models = {count: cudtw.DTWKMeans(count, n_init=2, max_iter=5, random_state=0).fit(X) for count in range(2, 7)}
    scores = {count: cudtw.silhouette_score(X, model.labels_) for count, model in models.items()}
    for count, score in scores.items():
        agreement = adjusted_rand_score(classes, models[count].labels_)
        print(f"{count} clusters: silhouette {score:.3f}, agreement with the classes {agreement:.2f}")
    best = models[max(scores, key=scores.__getitem__)]
    print(f"Chosen: {best.n_clusters}")
    figure = cudtw.plot.plot_clusters(X, best.labels_, best.cluster_centers_)[0].figure
    figure.savefig(picture)
    plt.close(figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("chosen_clusters.png"))
    main(parser.parse_args().picture)
