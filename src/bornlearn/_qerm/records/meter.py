"""Telling ``progress`` how far work on records has come. It spends no copies to count."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Meter(NamedTuple):
    """A stretch of the work, from ``start`` to ``end`` of all of it, told in recorded ``shots``."""

    progress: Callable[[int, int], object] | None = None
    shots: int = 0
    start: float = 0.0
    end: float = 1.0

    def tell(self, share: float) -> None:
        """Say that this share of the stretch is done."""
        if self.progress is not None:
            self.progress(int(self.part(0, share).end * self.shots), self.shots)

    def part(self, start: float, end: float) -> "Meter":
        """The meter between two shares of this stretch."""
        length = self.end - self.start
        return self._replace(start=self.start + start * length, end=self.start + end * length)

    def steps(self, items: Sequence[T]) -> Iterator[tuple[T, "Meter"]]:
        """Each item with an equal part of the stretch, whose start is told as it comes up."""
        for place, item in enumerate(items):
            part = self.part(place / len(items), (place + 1) / len(items))
            part.tell(0)
            yield item, part


SILENT = Meter()
