"""The simulator's distance kernels. No result depends on which queries share a batch."""

import math

import numpy as np

from bornlearn._kernels import kernel
from bornlearn._knn.search.minimum import insert_sorted
from bornlearn._physics.blas import one_blas_thread

_RUN = 64
_LINE = 64
_TILE = 128
_UNROLL = 4
# Scores of one matrix product, sized to stay in the processor's second-level cache.
_BLOCK = 2**17
_QUERY_BLOCK = 128
_STRIP = 128
_TRANSPOSED = 1_024
# A k-d tree beats a scan when it has this many rows for each of its 3**features adjacent cells.
_ROWS_A_CELL = 30
_SPARE = 4
# Rounding to so fine a step changes nothing.
_UNROUNDED = 2.0**-200


def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``points @ matrix``, a row at a time: one large product rounds differently by batch."""
    return np.matmul(np.ascontiguousarray(points)[:, None, :], matrix)[:, 0]


def lengths(points: np.ndarray) -> np.ndarray:
    """The Euclidean length of each real row."""
    return np.sqrt(np.vecdot(points, points))


def column_extremes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value. NumPy finds them far sooner in runs of rows."""
    whole = len(X) - len(X) % _RUN
    runs, rest = X[:whole].reshape(-1, _RUN, X.shape[1]), X[whole:]
    lows, highs = runs.min(axis=0, initial=np.inf), runs.max(axis=0, initial=-np.inf)
    return np.vstack([lows, rest]).min(axis=0), np.vstack([highs, rest]).max(axis=0)


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load has to read two."""
    room = np.zeros(math.prod(shape) + _LINE // 8)
    return room[-room.ctypes.data % _LINE // 8 :][: math.prod(shape)].reshape(shape)


class TiledRows:
    """Rows laid out for a weighted squared distance to every one of them."""

    def __init__(self, rows: np.ndarray, basis: np.ndarray) -> None:
        self.basis = np.pad(basis, ((0, 0), (0, -basis.shape[1] % _UNROLL)))
        whole, rest = divmod(len(rows), _TILE)
        self.tiles = aligned_zeros(whole + 1, self.basis.shape[1], _TILE)
        stacked = rows[: whole * _TILE].reshape(whole, _TILE, rows.shape[1])
        np.matmul(self.basis.T, stacked.transpose(0, 2, 1), out=self.tiles[:whole])
        self.tiles[whole, :, :rest] = (rows[whole * _TILE :] @ self.basis).T
        self.width = len(self.tiles) * _TILE

    def forms(self, points: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        """Put Σ_j weights[q, j]·(row_j − points[q, j])² in ``out``, of shape (queries, width).

        Rows and ``points`` are in `basis`.

        Differences are taken first, so near rows keep their precision far from the origin.
        """
        padded = np.zeros(points.shape)
        padded[:, : weights.shape[1]] = weights
        _weighted_forms(self.tiles, points, padded, out)


@kernel(fastmath={"contract"})
def _weighted_forms(
    tiles: np.ndarray, queries: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            sums = out[query, tile * _TILE : (tile + 1) * _TILE]
            for i in range(_TILE):
                sums[i] = 0.0
            for group in range(tiles.shape[1] // _UNROLL):
                j = group * _UNROLL
                v0, v1 = queries[query, j], queries[query, j + 1]
                v2, v3 = queries[query, j + 2], queries[query, j + 3]
                w0, w1 = weights[query, j], weights[query, j + 1]
                w2, w3 = weights[query, j + 2], weights[query, j + 3]
                for i in range(_TILE):
                    z0, z1 = tiles[tile, j, i] - v0, tiles[tile, j + 1, i] - v1
                    z2, z3 = tiles[tile, j + 2, i] - v2, tiles[tile, j + 3, i] - v3
                    sums[i] = sums[i] + w0 * z0 * z0 + w1 * z1 * z1 + w2 * z2 * z2 + w3 * z3 * z3


class ScreenedRows:
    """Exact nearest rows: a float32 product screens them, and float64 differences rank them."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = np.ascontiguousarray(rows)
        # Shrinking both squared lengths by float32's worst error makes a score a lower bound.
        self.trust = 1 - (rows.shape[1] + 4) * 2.0**-22
        self.screen = np.empty((rows.shape[1] + 1, len(rows)), np.float32)
        for start in range(0, len(rows), _TRANSPOSED):
            self.screen[:-1, start : start + _TRANSPOSED] = rows[start : start + _TRANSPOSED].T
        self.screen[-1] = self.trust * np.vecdot(rows, rows)

    def nearest(
        self, queries: np.ndarray, depth: int, steps: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ``depth`` nearest rows, ties by index, and their squared distances.

        Both have shape (queries, depth). With ``steps``, a power of two for each query, every
        coordinate is first rounded to a multiple of that.
        """
        steps = np.full(len(queries), _UNROUNDED) if steps is None else steps
        return self._nearest(np.ascontiguousarray(queries), depth, steps)

    def _nearest(
        self, queries: np.ndarray, depth: int, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        found = np.full((len(queries), depth), len(self.rows))
        squares = np.full((len(queries), depth), np.inf)
        probes = np.ones((len(queries), len(self.screen)), np.float32)
        probes[:, :-1] = -2 * queries
        offsets = self.trust * np.vecdot(queries, queries)
        codes = np.rint(queries / steps[:, None])
        with one_blas_thread():
            for start in range(0, len(queries), _QUERY_BLOCK):
                block = slice(start, start + _QUERY_BLOCK)
                state = codes[block], steps[block], found[block], squares[block]
                width = _BLOCK // len(probes[block]) // _STRIP * _STRIP
                for first in range(0, len(self.rows), width):
                    scores = probes[block] @ self.screen[:, first : first + width]
                    _refine(scores, offsets[block], self.rows, first, *state)
        return found, squares


class TreeRows(ScreenedRows):
    """`ScreenedRows` for few features, where a k-d tree need not look at most rows."""

    def __init__(self, rows: np.ndarray) -> None:
        from scipy.spatial import KDTree

        super().__init__(rows)
        self.tree = KDTree(self.rows, balanced_tree=False, compact_nodes=False)

    def _nearest(
        self, queries: np.ndarray, depth: int, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if depth + _SPARE > len(self.rows):
            return super()._nearest(queries, depth, steps)
        reaches, found = self.tree.query(queries, depth + _SPARE)
        found, grid = np.sort(found), steps[:, None, None]
        gaps = grid * (np.rint(self.rows[found] / grid) - np.rint(queries[:, None] / grid))
        squares = np.vecdot(gaps, gaps)
        order = np.arange(len(queries))[:, None], np.argsort(squares, kind="stable")[:, :depth]
        found, squares = found[order], squares[order]
        # Scan where a row that the tree left out may be tied, or nearer once it is rounded.
        rounding = steps * math.sqrt(queries.shape[1])
        unsure = reaches[:, -1] <= (np.sqrt(squares[:, -1]) + rounding) * (1 + 1e-12)
        if unsure.any():
            found[unsure], squares[unsure] = super()._nearest(queries[unsure], depth, steps[unsure])
        return found, squares


def searchable(rows: np.ndarray) -> ScreenedRows:
    """The faster of the two exact searches for many queries. Both give the same answers."""
    if len(rows) < _ROWS_A_CELL * 3 ** rows.shape[1]:
        return ScreenedRows(rows)
    return TreeRows(rows)


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _refine(
    scores: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    first: int,
    codes: np.ndarray,
    steps: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Admit each row whose score says that it may beat a query's worst so far."""
    last = found.shape[1] - 1
    for query in range(len(codes)):
        step, scale = steps[query], 1 / steps[query]
        rounding = step * math.sqrt(rows.shape[1])
        for start in range(0, scores.shape[1], _STRIP):
            if squares[query, last] == 0:
                break
            reach = math.sqrt(squares[query, last]) + rounding
            cut = np.float32(reach * reach * (1 + 2.0**-22) - offsets[query])
            strip = scores[query, start : start + _STRIP]
            # Nearly every strip holds nothing, and this test of it vectorises.
            hopeful = False
            for i in range(len(strip)):
                hopeful |= strip[i] <= cut
            if not hopeful:
                continue
            for i in range(len(strip)):
                if strip[i] <= cut:
                    # An unsigned index needs no wrap-around test, which lets the sum vectorise.
                    row, square = np.uint64(first + start + i), 0.0
                    for j in range(rows.shape[1]):
                        gap = np.rint(rows[row, j] * scale) - codes[query, j]
                        square += gap * gap
                    square *= step * step
                    if square < squares[query, last]:
                        insert_sorted(found[query], squares[query], last, first + start + i, square)
