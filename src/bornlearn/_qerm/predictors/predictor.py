"""A chosen measurement, ready to use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from bornlearn._arrays import Complex, Floats, Integers, Words
from bornlearn._checks import Seed, check_count, make_rng
from bornlearn._physics.pauli.parsing import parse_paulis
from bornlearn._physics.pauli.strings import n_words
from bornlearn._qerm.candidates.lookups import effects_of
from bornlearn._qerm.candidates.paulis import PauliClass
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.labels import check_loss, encode_labels, label_array
from bornlearn._qerm.predictors import combining
from bornlearn._qerm.predictors.explaining import explanation
from bornlearn._qerm.predictors.function import FunctionRule
from bornlearn._qerm.predictors.given_shots import are_counts, read_shots
from bornlearn._qerm.predictors.outcome_model import OutcomeModel
from bornlearn._qerm.predictors.rules import ParityRule, Rule
from bornlearn._qerm.predictors.saving import rule_from_json, rule_to_json
from bornlearn._qerm.predictors.stopping import Runs, StoppingRule
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.settings import ProductSetting, Setting, setting_from_json
from bornlearn._qerm.sources.single_use import States
from bornlearn._qerm.states.inputs import as_bank
from bornlearn._text import list_labels

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from bornlearn._qerm.sources.ensemble import Ensemble

_ROWS_AT_ONCE = 2**16


class Witness(NamedTuple):
    """A setting whose outcomes have a known likelihood under each label."""

    setting: Setting
    model: OutcomeModel


class Classification(NamedTuple):
    """What `Predictor.classify` makes of one state.

    Attributes
    ----------
    label
    probabilities : array of shape (labels,)
        By the predictor's own model, in the order of its labels. No certificate covers them.
    copies : int
        The copies that were used.
    settled : bool
        Whether the stopping rule came to its end. With none, whether ``label`` is 99% probable.
    """

    label: Any
    probabilities: Floats
    copies: int
    settled: bool


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """One measurement, and how its outcomes become a label.

    It comes from `Selection.predictor` or `from_function`.

    Attributes
    ----------
    name : str
        For a Pauli, the signed string.
    labels : tuple
        The labels, sorted.

    Examples
    --------
    >>> import bornlearn as bl
    >>> counts = {"cold": {"Z": {"0": 950, "1": 50}}, "warm": {"Z": {"0": 700, "1": 300}}}
    >>> found = bl.learn(bl.Measurements.all_paulis(1), bl.Records.from_counts(counts))
    >>> found.predictor.basis, found.predictor.decide("0")
    ('Z', 'cold')
    >>> found.predictor.classify({"0": 72, "1": 28}).label
    'warm'
    """

    name: str
    labels: tuple[Any, ...]
    setting: Setting
    rule: Rule
    loss: Floats
    # Counts of (true label, prediction), or a model of each basis: how to combine copies.
    confusion: Integers
    witnesses: Sequence[Witness] = ()
    stopping: StoppingRule | None = None
    # Fingerprints of the records that it learned from, which `evaluate` looks out for.
    seen: frozenset[int] = frozenset()

    @classmethod
    def from_function(
        cls,
        function: Callable[[NDArray[np.int64]], ArrayLike],
        *,
        basis: str,
        labels: Sequence[Any],
        loss: ArrayLike | None = None,
    ) -> "Predictor":
        """Your own rule, for `evaluate` to score. Several copies of a state vote.

        Such a predictor cannot be saved.

        Parameters
        ----------
        function : callable
            Takes bits of shape (shots, qubits), column q being qubit q, and gives each shot a
            label, as the ``predict`` of a scikit-learn model does.
        basis : str
            X, Y or Z for each qubit, with qubit 0 rightmost.

        Examples
        --------
        >>> import bornlearn as bl
        >>> def parity(bits):
        ...     return bits.sum(axis=1) % 2
        >>> bl.Predictor.from_function(parity, basis="XXX", labels=[0, 1]).decide("010")
        1
        """
        if not callable(function):
            raise ValueError(f"function must be callable, got {function!r:.60}")
        setting = ProductSetting(basis.upper() if isinstance(basis, str) else basis)
        ordered = encode_labels(labels)[0]
        rule = FunctionRule(function, setting.n_bits, ordered)
        matrix = check_loss(loss, len(ordered))
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, ordered, setting, rule, matrix, np.zeros(matrix.shape, np.int64))

    def __repr__(self) -> str:
        return f"<Predictor {self.name} for {list_labels(self.labels)}>"

    @property
    def n_qubits(self) -> int:
        """The width of the states."""
        return self.setting.n_qubits

    @property
    def basis(self) -> str | None:
        """X, Y or Z for each qubit, with qubit 0 rightmost; None for any other measurement."""
        return self.setting.basis

    def explain(self) -> str:
        """In words: what to measure, the rule or order parameter, and when to stop.

        Examples
        --------
        >>> import bornlearn as bl
        >>> source = bl.Ensemble.from_vectors([[0.8, 0.6], [0.8, -0.6]], ["+", "-"])
        >>> found = bl.design(source, depth=0, max_copies=500, random_state=0)
        >>> print(found.predictor.explain().splitlines()[0])
        Measure in X.
        """
        return explanation(self.name, self.setting, self.rule, self.labels, self.stopping)

    def effects(self) -> Complex:
        """The POVM of one shot, shape (labels, d, d).

        Examples
        --------
        >>> import bornlearn as bl
        >>> mine = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="X", labels=[0, 1])
        >>> mine.effects()[0].real.round(3).tolist()
        [[0.5, 0.5], [0.5, 0.5]]
        >>> mine.n_qubits, dict(mine.circuit().count_ops())
        (1, {'h': 1, 'measure': 1})
        """
        return effects_of(self.setting.isometry(), self.table(), len(self.labels))

    def circuit(self) -> "QuantumCircuit":
        """The circuit to append to a preparation. It measures qubit i into bit i, ancillas last."""
        return self.setting.circuit()

    def decide(self, bits: Any) -> Any:
        """The label for one bit string from `circuit`; for several shots, a label for each."""
        if isinstance(bits, str):
            return self.decide([bits]).tolist()[0]
        if are_counts(bits):
            raise ValueError(
                "bits must be single shots, not counts; classify(counts) labels a state"
            )
        return label_array(self.labels)[self.rule.decide(read_shots("bits", bits, self.setting))]

    def classify(self, shots: Any, *, random_state: Seed = None) -> Classification:
        """Label one state from its shots of `circuit`.

        Parameters
        ----------
        shots : bit strings, an array of bits, counts, or Records of one state
            In an array, column q is qubit q. A stopping rule reads only as far as it needs: in
            order, or at random from counts. A list that is plainly sorted is read as counts, and
            one that may be is refused if its order decides the label. From an iterator the rule
            draws no shot more than it reads, so it must trust the order.
        random_state : int or Generator, optional
            For that random order. The certified error is a mean over it, so across many states
            pass one Generator, and not the same int to each.
        """
        found = combining.of_one_state(self, shots, make_rng(random_state))
        label, copies = self.labels[found.decisions[0]], int(found.copies[0])
        return Classification(label, found.probabilities[0], copies, bool(found.settled[0]))

    def predict(
        self, states: Any, *, copies: int | None = None, random_state: Seed = None
    ) -> NDArray[Any]:
        """A label for each of ``records.states``, or for each state by simulated measurement.

        Parameters
        ----------
        states : Records, States, vectors, density matrices or circuits
            Of records, only the shots in a basis that the predictor reads count: its own, or for
            a Pauli string any that agrees with it. A state with none is refused. A stopping
            rule reads them in a random order. `States` are spent.
        copies : int, optional
            Copies of each simulated state. The default is what was certified: one shot, or the
            stopping rule, for which this is a cap. More are combined by their likelihoods in
            training, which `evaluate` can score if they are all of one basis. A rule that was
            chosen among several bases measures them in turn.
        """
        return label_array(self.labels)[self.read(states, copies, random_state).decisions]

    def predict_proba(
        self, states: Any, *, copies: int | None = None, random_state: Seed = None
    ) -> Floats:
        """As `predict`, each label's probability, shape (states, labels); see `Classification`.

        For the very run behind `predict`'s labels, give both the same int as ``random_state``.

        Examples
        --------
        >>> import bornlearn as bl
        >>> mine = bl.Predictor.from_function(lambda bits: bits[:, 0], basis="Z", labels=[0, 1])
        >>> new = bl.Records.from_snapshots([[0], [0], [0], [1]], states=["run 1"] * 4)
        >>> mine.predict(new).tolist(), mine.predict_proba(new).tolist()
        ([0], [[0.75, 0.25]])
        """
        return self.read(states, copies, random_state).probabilities

    def read(self, states: Any, copies: int | None, random_state: Seed) -> combining.Readings:
        """All that `predict` finds out."""
        rng = make_rng(random_state)
        if isinstance(states, Records):
            if copies is not None:
                raise ValueError("copies must be left out for records, whose shots are all there")
            return combining.of_records(self, states, rng)
        bank = states if isinstance(states, States) else as_bank(states)
        if bank.n_qubits != self.n_qubits:
            raise ValueError(f"states must be on {self.n_qubits} qubits, got {bank.n_qubits}")
        return combining.of_states(self, bank, np.arange(len(bank)), self.procedure(copies), rng)

    def procedure(self, copies: int | None) -> StoppingRule:
        """How a state is read, given so many copies of it; by default, as was certified."""
        if copies is None:
            return self.stopping or StoppingRule.after(1, self.log_priors)
        shots = check_count("copies", copies, minimum=self.setting.copies) // self.setting.copies
        if self.stopping is None:
            return StoppingRule.after(shots, self.log_priors)
        return replace(self.stopping, most_shots=min(shots, self.stopping.most_shots))

    @cached_property
    def votes(self) -> bool:
        """Whether nothing is known of the rule but its decisions, so that copies can only vote."""
        outcome = np.zeros((1, n_words(self.setting.n_bits)), np.uint64)
        known = self.witnesses or self.confusion.any()
        return not known and self.rule.log_likelihoods(outcome) is None

    @cached_property
    def log_priors(self) -> Floats:
        """The labels' chances in training, as logarithms."""
        shares = getattr(self.rule, "priors", self.confusion.sum(axis=1) + 0.5)
        return np.asarray(np.log((shares / shares.sum()).clip(1e-300)))

    def evidence(self, setting: Setting, outcomes: Words) -> Floats:
        """Each shot's log-likelihoods, or its vote, shape (shots, labels). Those of a state add."""
        models = [witness.model for witness in self.witnesses if witness.setting == setting]
        if not models and setting != self.setting:
            raise ValueError(f"shots must be of the predictor's own measurement, got {setting}")
        score = models[0].log_likelihoods if models else self._own_evidence
        evidence = np.empty((len(outcomes), len(self.labels)))
        for start in range(0, len(outcomes), _ROWS_AT_ONCE):
            evidence[start : start + _ROWS_AT_ONCE] = score(outcomes[start : start + _ROWS_AT_ONCE])
        return evidence

    def _own_evidence(self, outcomes: Words) -> Floats:
        modelled = self.rule.log_likelihoods(outcomes)
        if modelled is not None:
            return modelled
        if self.votes:
            return np.eye(len(self.labels))[self.rule.decide(outcomes)]
        chances = self.confusion + 0.5
        return np.log(chances / chances.sum(axis=1, keepdims=True)).T[self.rule.decide(outcomes)]

    def weigh(self, runs: Runs) -> tuple[Integers, Floats]:
        """For each run, its prediction and the labels' probabilities."""
        if self.stopping is not None:
            leaders = runs.scores.argmax(axis=1)
            scores = runs.scores - self.stopping.start + self.log_priors
            return self.loss.argmin(axis=1)[leaders], softmax(scores, axis=1)
        if self.votes:
            chances = (runs.scores - self.log_priors).round() / runs.shots.clip(1)[:, None]
        else:
            chances = softmax(runs.scores, axis=1)
        return (chances @ self.loss).argmin(axis=1), chances

    def places_of(self, labels: Sequence[Any]) -> list[int | None]:
        """Where each is among `labels`, if at all. A table's ``"1"`` is the label 1 too."""
        as_text = {str(label): place for place, label in enumerate(self.labels)}
        same = {label: place for place, label in enumerate(self.labels)}
        return [same.get(label, as_text.get(str(label))) for label in labels]

    def table(self) -> Integers:
        """The decision for every outcome."""
        return self.rule.decide(np.arange(2**self.setting.n_bits, dtype=np.uint64)[:, None])

    def confusion_in(self, counts: Counts) -> Integers:
        """Counts of (true label, prediction) in outcomes of this predictor's own setting."""
        confusion = np.zeros_like(self.confusion)
        np.add.at(confusion, (counts.labels, self.rule.decide(counts.outcomes)), counts.counts)
        return confusion

    def risk_on(self, ensemble: "Ensemble", loss: ArrayLike | None) -> float:
        """See `Ensemble.risk`. With a stopping rule, it is the risk of the whole procedure."""
        if (ensemble.labels, ensemble.n_qubits) != (self.labels, self.n_qubits):
            raise ValueError(
                f"predictor must be for the labels {list(ensemble.labels)!r} on "
                f"{ensemble.n_qubits} qubits, got {list(self.labels)!r} on {self.n_qubits}"
            )
        matrix = check_loss(loss, len(self.labels))
        if self.stopping is not None:
            return combining.risk_of_runs(self, ensemble, matrix)
        if isinstance(self.rule, ParityRule):
            return float(PauliClass(parse_paulis([self.name]), False).risk_on(ensemble, loss)[0])
        return ensemble.risk_of_rule(self.setting, self.rule.decide, matrix)

    def to_json(self) -> dict[str, Any]:
        """Plain data that `from_json` reads back."""
        return {
            "name": self.name,
            "labels": self.labels,
            "setting": self.setting.to_json(),
            "rule": rule_to_json(self.rule),
            "loss": self.loss.tolist(),
            "confusion": self.confusion.tolist(),
            "bases": [
                {"setting": basis.setting.to_json(), "counts": basis.model.to_json()}
                for basis in self.witnesses
            ],
            "stopping": self.stopping and self.stopping.to_json(),
            "seen": sorted(self.seen),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Predictor":
        """The inverse of `to_json`."""
        labels, setting = as_tuples(list(data["labels"])), setting_from_json(data["setting"])
        size = len(labels)
        bases = []
        for entry in data["bases"]:
            basis = setting_from_json(entry["setting"])
            model = OutcomeModel.from_json(entry["counts"], basis.n_bits, size)
            bases.append(Witness(basis, model))
        rule = rule_from_json(data["rule"], setting, size)
        confusion = np.array(data["confusion"], np.int64).reshape(size, size)
        if confusion.min() < 0:
            raise ValueError("its confusion matrix has a negative count")
        loss, saved = check_loss(data["loss"], size), data.get("stopping")
        stopping = None if saved is None else StoppingRule.from_json(saved, size)
        seen = frozenset(np.array(data.get("seen", ()), np.uint64).tolist())
        return cls(str(data["name"]), labels, setting, rule, loss, confusion, bases, stopping, seen)


def as_tuples(value: Any) -> Any:
    """JSON's lists as tuples, which labels must be to stay hashable."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value
