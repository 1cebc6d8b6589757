"""The phase diagram."""

from matplotlib.axes import Axes

from bornlearn._qerm.predictors.phases import PhaseScan
from bornlearn._report.style import GREY, INK, N_LOOKS, Key, nth_key, tidy, write_label

_NORMAL_95 = 1.96
_MOST_CROSSINGS_NAMED = 4


def draw_phases(ax: Axes, scan: PhaseScan) -> list[Key]:
    """Each label's probability against the parameter, and the crossings."""
    keys = []
    likeliest = (-scan.probabilities.max(axis=0)).argsort(kind="stable")[:N_LOOKS]
    size = 4 if len(scan.values) < 40 else 2.5
    for turn, place in enumerate(sorted(likeliest.tolist())):
        key = nth_key(str(scan.labels[place]), turn, "-")
        means, reach = scan.probabilities[:, place], _NORMAL_95 * scan.errors[:, place]
        bars = [reach.clip(max=means), reach.clip(max=(1 - means).clip(0))]
        ax.errorbar(
            scan.values, means, bars, markersize=size, linewidth=0.9, elinewidth=0.7, **key.look
        )
        keys.append(key)
    # One artist for all bands and one for all lines, as labels may alternate at every state.
    bands = [(crossing.low, crossing.high - crossing.low) for crossing in scan.crossings]
    places, full = [crossing.value for crossing in scan.crossings], ax.get_xaxis_transform()
    ax.broken_barh(bands, (0, 1), transform=full, color=GREY, alpha=0.25, linewidth=0)
    ax.vlines(places, 0, 1, transform=full, color=INK, linestyle="--", linewidth=0.9)
    for crossing in scan.crossings[:_MOST_CROSSINGS_NAMED]:
        keys.append(Key(f"Crossing: {scan.where(crossing)}", INK, "", "--"))
    tidy(ax, "", "Probability from one shot")
    write_label(ax.xaxis.label, scan.parameter or "State")
    ax.set_ylim(-0.03, 1.03)
    return keys
