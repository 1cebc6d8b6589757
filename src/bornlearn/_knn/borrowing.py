"""Arrays without reference counts, for compiled loops that pass many of them to small steps."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def borrowed(typing_context: Any, held: Any) -> Any:
    """An array, or nested tuples of arrays and numbers, as views that own nothing.

    Numba counts references atomically at each call, a third of the time of a small search.
    The arrays must be held by the Python caller, and the views must not be returned to it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _disown(context, builder, held, arguments[0])

    return held(held), generate


def _disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    for place, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        part = _disown(context, builder, member, builder.extract_value(value, place))
        value = builder.insert_value(value, part, place)
    return value
