"""
Search a long recording, and find its anomaly
=============================================

A long recording is not cut into series beforehand. This lesson first looks for a shape that we know, and then lets
the recording itself say what is usual in it and what is not.
"""

# %%
# Search for a shape
# ------------------
# The recording is five minutes of an electrocardiogram at 360 points a second: record 208 of the MIT-BIH Arrhythmia
# Database (Moody and Mark 2001, from PhysioNet). Among its narrow beats are wide ones, with a deep trough after the
# peak. We take one wide beat as the query, and look for others in a later stretch of 20 seconds.
#
# The recording's level drifts, so ``normalize=True`` compares shapes whatever their level and scale. The radius limits
# the warping, and makes the search much faster. Without ``k``, all matches within ``max_distance`` are returned.

import matplotlib.pyplot as plt
import numpy as np

import cudtw
from cudtw.plot import plot_matches, plot_profile
from examples._shared import load_recording, save

heartbeats = load_recording("Heartbeats") / 200  # in millivolts
query, stretch = heartbeats[90_420:90_640], heartbeats[93_000:100_200]

matches = cudtw.subsequence_search(
    query, stretch, max_distance=3.0, normalize=True, sakoe_chiba_radius=len(query) // 20
)
for distance, start, end in zip(*matches, strict=True):
    print(f"Match from {start} to {end}, at distance {distance:.2f}")

# %%
# The search marks the wide beats, and passes over the narrow ones. The numbers rank the matches, best first. Matches
# never overlap, so of the two wide beats that come back to back, only one is marked.

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3), width_ratios=(1, 7), sharey=True, layout="constrained")
left.plot(query, color="C3")
left.set(xlabel="time (points)", ylabel="voltage (mV)")
left.set_title("The query", pad=18)
plot_matches(stretch, matches, ax=right).set(xlabel="time (points)", xlim=(0, len(stretch)))
right.set_title("Its matches in 20 seconds of an electrocardiogram", pad=18)
save(figure, "search")

# %%
# Find what repeats, and what does not
# ------------------------------------
# The second recording is a pulse, in which the authors of the UCR anomaly archive (Keogh, Dutta Roy, Naik and Agrawal
# 2021) have labelled one anomaly. This time we give only the length of a window, which is about one pulse.
#
# The matrix profile holds the distance from each window to the most similar window elsewhere. A motif is a pair of
# windows where it is lowest. A discord is a window where it is highest, because nothing else looks like it.

recording, window = load_recording("InternalBleeding"), 183
anomaly = np.arange(4187, 4199)

profile = cudtw.matrix_profile(recording, window)
motifs = cudtw.motifs(recording, window, k=2)
discords = cudtw.discords(recording, window)

for distance, start, neighbor in zip(*motifs, strict=True):
    print(f"Motif at {start} and {neighbor}, at distance {distance:.2f}")
(start,), (neighbor,) = discords.start, discords.neighbor
print(f"Discord from {start} to {start + window - 1}, at distance {discords.distance[0]:.2f}")
print(f"The labelled anomaly is from {anomaly[0]} to {anomaly[-1]}")

# %%
# The anomaly is hard to see in the recording, but the profile has one clear peak, at the discord D1.

figure, axes = plt.subplots(2, figsize=(11, 4.5), sharex=True, height_ratios=(3, 2), layout="constrained")
plot_profile(recording, profile, motifs=motifs, discords=discords, ax=axes)
axes[0].set_title("A pulse, with its two best motifs (M1, M2) and its anomaly (D1)", pad=18)
axes[1].set(title="Its matrix profile", xlabel="time (points)", xlim=(0, len(recording)))
save(figure, "profile")

# %%
# To see what is wrong with that pulse, lay it over the window that is most like it. The two part at the labelled
# points.

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
times = np.arange(start, start + window)
ax.axvspan(anomaly[0], anomaly[-1], color="C1", alpha=0.2, label="labelled anomaly")
ax.plot(times, recording[neighbor : neighbor + window], color="0.5", label="the most similar window")
ax.plot(times, recording[times], color="C3", label="the discord")
ax.set(title="The anomaly from close by", xlabel="time (points)", ylabel="recording")
ax.legend()
save(figure, "anomaly")
