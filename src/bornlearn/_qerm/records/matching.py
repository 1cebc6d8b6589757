"""Which recorded shots are outcomes of a given measurement."""

from bornlearn._arrays import Words
from bornlearn._qerm.counts import Counts
from bornlearn._qerm.records.records import Records
from bornlearn._qerm.settings import ProductSetting, Setting, ShadowSetting


def matching(records: Records, x: Words, z: Words) -> Counts:
    """The shots of every basis that has one string's letters, wherever it has any."""
    clashes = (((records.bases.x ^ x) | (records.bases.z ^ z)) & (x | z)).any(axis=1)
    return records.rows.take(~clashes[records.row_bases]) if clashes.any() else records.rows


def counts_in(records: Records, setting: Setting, bits_read: Words | None = None) -> Counts:
    """The shots that a setting could have given, as far as ``bits_read`` go, as it writes them."""
    if setting.random_bases and not records.bases_known:
        raise ValueError("records must say each shot's basis, as the predictor reads shadows")
    width = setting.n_qubits if records.bases_known else setting.n_bits
    if records.n_qubits != width:
        raise ValueError(f"records must have {width} bits a shot, got {records.n_qubits}")
    if not records.bases_known:
        return records.rows
    if isinstance(setting, ShadowSetting):
        bases = records.bases.take(records.row_bases)
        outcomes = setting.outcomes(records.rows.outcomes, bases.x, bases.z)
        return records.rows._replace(outcomes=outcomes)
    if not isinstance(setting, ProductSetting):
        raise ValueError(
            "the predictor measures by a circuit of its own, so it cannot use shots in a Pauli "
            "basis; give the shots of predictor.circuit() without a basis (basis=None)"
        )
    x, z = setting.string.x[0], setting.string.z[0]
    if bits_read is not None:
        x, z = x & bits_read, z & bits_read
    return matching(records, x, z)
