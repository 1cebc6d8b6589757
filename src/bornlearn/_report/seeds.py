"""The seed that a page shows."""

import secrets

from bornlearn._checks import check_count


def shown_seed(given: object) -> int:
    """``given``, or a fresh seed that is short enough to type."""
    if given is None:
        return secrets.randbelow(10**9)
    return check_count("random_state", given, minimum=0)
