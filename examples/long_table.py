"""
Cluster the series of a long table
==================================

Data often comes as a long table, with a row for each thing and each time. This lesson goes from such a table, with
gaps and series of unequal lengths, to a cluster for each thing.

The table is the World Bank's fertility rate, in births per woman, for each country and each year from 1960 to 2011
(World Development Indicators). This lesson needs pandas.
"""

# %%
# From rows to series
# -------------------
# We leave out the countries with fewer than 20 values. `cudtw.series_from_table` then gives a dict, with a series for
# each country in the order of its years. Some start late, and a few have years with no value.

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline

import cudtw
from examples._shared import DATA, save

table = pd.read_csv(DATA / "Fertility.csv.gz")
table = table[table.groupby("country")["fertility"].transform("count") >= 20]
print(table.head(3))

series = cudtw.series_from_table(table, id="country", time="year")
print(f"{len(table)} rows, {table['fertility'].isna().sum()} missing values, {len(series)} countries")

# %%
# Cluster
# -------
# The imputer fills the gaps. We do not scale the series, because their level is what we care about. DTW then finds
# countries alike if they passed through the same rates, even in different decades.
#
# k-medoids takes one of the series as each cluster's centre, so each cluster comes with a typical country. The labels
# are in the order of the dict.

kmedoids = cudtw.DTWKMedoids(3, random_state=0)
labels = pd.Series(make_pipeline(cudtw.SeriesImputer(), kmedoids).fit_predict(series), index=list(series))
typical = labels.index[kmedoids.medoid_indices_]

for country in ("Germany", "Japan", "Brazil", "Mexico", "Niger", "Uganda"):
    print(f"{country} is in the cluster of {typical[labels[country]]}")

# %%
# The clusters tell three stories: fertility that was already low, fertility that fell from high to low, and fertility
# that is still high. Countries lie all along the way between these, so the borders are a summary and not sharp divides.

by_year = table.pivot(index="year", columns="country", values="fertility")
figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for ax, country in zip(axes, by_year[typical].mean().sort_values().index, strict=True):
    members = labels.index[labels == labels[country]]
    ax.plot(by_year[members], color=f"C{labels[country]}", alpha=0.3, linewidth=0.8)
    ax.plot(by_year[country], color="black", linewidth=2, label=f"typical: {country}")
    ax.set(title=f"A cluster of {len(members)} countries", xlabel="year", ylim=(0, 10.5))
    ax.legend(loc="upper right")
axes[0].set_ylabel("births per woman")
save(figure, "long_table")
