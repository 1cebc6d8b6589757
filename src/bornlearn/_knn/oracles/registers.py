"""How ``tolerance`` and ``delta`` set an oracle's registers."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtri

from bornlearn._checks import check_choice, check_count, check_fraction, check_limit
from bornlearn._knn.search.schedule import Schedule, check_delta
from bornlearn._physics.estimation.weights import rotation_weights

# Past this, float64 cannot tell one reading from the next.
MAX_BITS = 52
# Phase readings are summed over and never drawn. This serves any covariance that float64 holds.
MAX_PHASE_BITS = 128
MAX_REPEATS = 9_999

ORACLES = ("phase", "amplitude", "arithmetic")
TOO_FINE = "raise tolerance or shrinkage, or check the query for a wild value"
# The share of the slack that phase estimation may use up. Its cost grows only as the logarithm.
_PHASE_SHARE = 0.2
# The first words of `arithmetic` serve a query whose K-th distance is this share of the spacing.
_DENSE = 0.5


@dataclass(frozen=True)
class Settings:
    """The options that choose an oracle and its precision, checked."""

    oracle: str = "phase"
    tolerance: float = 0.01
    delta: float = 0.01
    phase_bits: int | None = None
    amplitude_bits: int | None = None
    repeats: int | None = None

    def __post_init__(self) -> None:
        check_choice("oracle", self.oracle, ORACLES)
        check_fraction("tolerance", self.tolerance)
        check_delta(self.delta)
        limits = {"phase_bits": MAX_PHASE_BITS, "amplitude_bits": MAX_BITS, "repeats": MAX_REPEATS}
        for name, limit in limits.items():
            if getattr(self, name) is not None:
                count = check_count(name, getattr(self, name))
                check_limit(name, count, limit, "leave it to be chosen")
                object.__setattr__(self, name, count)
        if self.repeats is not None and self.repeats % 2 == 0:
            raise ValueError(f"repeats must be odd, to have a median, got {self.repeats}")

    @property
    def median(self) -> bool:
        """Whether a reading is the textbook median, and not one windowed estimate."""
        return self.repeats is not None or self.amplitude_bits is not None


@dataclass(frozen=True)
class Registers:
    """The sizes that fix one query's cost. A register that the oracle lacks has 0 bits.

    ``window`` is 0 for the textbook median. The ``arithmetic`` oracle stores each coordinate as a
    two's-complement integer of ``word_bits`` bits, in steps of 2**−``fraction_bits``. Its gates
    depend on the digits of the whitened ``query``.
    """

    oracle: str
    n_features: int
    schedule: Schedule
    phase_bits: int = 0
    amplitude_bits: int = 0
    repeats: int = 1
    window: int = 0
    word_bits: int = 0
    fraction_bits: int = 0
    query: tuple[float, ...] = ()

    def estimated(self, settings: Settings) -> "Registers":
        """These, with the repeats or the window that amplitude estimation needs."""
        if settings.median:
            return replace(self, repeats=settings.repeats or self.schedule.repeats)
        return replace(self, window=self.schedule.window)

    @property
    def checked(self) -> bool:
        """Whether a measured row is checked classically, so that its reading is not needed."""
        return bool(self.window or self.word_bits)

    @property
    def codes(self) -> list[int]:
        """The query in fixed point."""
        return [round(math.ldexp(value, self.fraction_bits)) for value in self.query]


@dataclass(frozen=True)
class Slack:
    """Shares out the slack, ``tolerance`` × min(``spacing``, K-th distance), among registers."""

    settings: Settings
    spacing: float

    @property
    def widest_gap(self) -> float:
        """What amplitude estimation must resolve at a threshold far above the spacing."""
        kept = 1 - _PHASE_SHARE if self.settings.oracle == "phase" else 1.0
        return kept * self.settings.tolerance * self.spacing

    @property
    def gap_share(self) -> float:
        """What it must resolve at a low threshold, as a share of that."""
        return self.widest_gap / self.spacing / (1 + self.settings.tolerance)

    def distortion(self, farthest: np.ndarray) -> np.ndarray:
        """The share by which a flag may be off, if the K-th distance is at most ``farthest``."""
        tolerance = self.settings.tolerance
        relative = tolerance * self.spacing / np.maximum(farthest, self.spacing)
        return _PHASE_SHARE * relative / (2 + tolerance)

    def amplitude_bits(self, units: np.ndarray, schedule: Schedule) -> np.ndarray:
        """The bits for a threshold at the spacing. One step of a reading is at most unit·π/R."""
        if self.settings.amplitude_bits is not None:
            return np.full(len(units), self.settings.amplitude_bits)
        steps = 2 if self.settings.median else 2 * schedule.window
        gaps = np.maximum(units / (self.gap_share * self.spacing), 2)
        bits = np.ceil(np.log2(steps * np.pi * gaps))
        check_limit("the number of amplitude bits needed", bits.max(), MAX_BITS, TOO_FINE)
        return bits.astype(np.int64)

    def fraction_bits(self, n_features: int) -> int:
        """The coarsest step at which rounding moves a distance by at most half the slack."""
        slack = self.settings.tolerance * _DENSE * self.spacing
        return math.ceil(math.log2(2 * math.sqrt(n_features) / slack))


class PhaseTable:
    """The weights that each width of phase register gives a spectrum, computed on demand."""

    def __init__(self, eigenvalues: np.ndarray) -> None:
        self.eigenvalues = eigenvalues / eigenvalues.max()
        self.floor = float(self.eigenvalues.min())
        self._weights: dict[int, np.ndarray] = {}
        self._distortions: dict[int, float] = {}

    def weights(self, bits: int) -> np.ndarray:
        """The flag's probability for each eigenvector, of shape (features,)."""
        if bits not in self._weights:
            self._weights[bits] = rotation_weights(self.eigenvalues, self.floor, bits)
        return self._weights[bits]

    def bits_for(self, allowed: np.ndarray) -> np.ndarray:
        """The fewest bits whose `distortion` is within each of ``allowed``."""
        fewest, strictest = max(math.floor(-math.log2(self.floor)), 1), allowed.min()
        distortions = [self.distortion(fewest)]
        while distortions[-1] > strictest:
            distortions.append(self.distortion(fewest + len(distortions)))
        return fewest + (np.array(distortions) <= allowed[:, None]).argmax(axis=1)

    def distortion(self, bits: int) -> float:
        """The largest share by which that many bits stretch or shrink a distance."""
        if bits not in self._distortions:
            check_limit("the number of phase bits needed", bits, MAX_PHASE_BITS, TOO_FINE)
            stretch = np.sqrt(self.weights(bits) * self.eigenvalues / self.floor)
            self._distortions[bits] = float(np.abs(stretch - 1).max())
        return self._distortions[bits]


def word_bits_for(largest: float) -> int:
    """The width of a signed integer that holds ±``largest``, once rounded."""
    check_limit("the number of fixed-point bits needed", np.log2(largest + 1), MAX_BITS, TOO_FINE)
    return round(largest).bit_length() + 1


def typical_registers(
    schedule: Schedule, n_features: int, condition: float, settings: Settings
) -> Registers:
    """The registers for a table known only by its shape and its covariance's condition number.

    The table is taken to be Gaussian, with eigenvalues in geometric progression, and the query
    to lie at the median radius.
    """
    n_rows, n, k = schedule.n_rows, n_features, schedule.n_neighbors
    shares = np.array([k / (n_rows + 1), 0.5, 1 - max(0.5 / n_rows, 1e-15)])
    core, query, longest = np.sqrt(2 * gammaincinv(n / 2, shares))
    # The radius of a ball that holds K rows at the density around the query.
    spacing = math.sqrt(2) * math.exp((math.log(shares[0]) + gammaln(n / 2 + 1) + query**2 / 2) / n)
    slack = Slack(settings, spacing)
    if settings.oracle == "arithmetic":
        fraction = slack.fraction_bits(n)
        word = word_bits_for(math.sqrt(2 * math.log(2 * n_rows * n)) * 2.0**fraction)
        point = tuple(ndtri(0.5 + (np.arange(n) + 0.5) / (2 * n)).tolist())
        return Registers(
            "arithmetic", n, schedule, word_bits=word, fraction_bits=fraction, query=point
        )
    unit, phase_bits = longest + query, 0
    if settings.oracle == "phase":
        table = PhaseTable(np.geomspace(1, condition, min(n, 64)))
        unit *= math.sqrt(table.eigenvalues.mean() / table.floor)
        allowed = slack.distortion(np.array([core + query]))
        phase_bits = settings.phase_bits or int(table.bits_for(allowed)[0])
    bits = int(slack.amplitude_bits(np.array([unit]), schedule)[0])
    return Registers(settings.oracle, n, schedule, phase_bits, bits).estimated(settings)
