import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Run ``bornlearn ARGUMENTS`` in this process, through the real entry point."""
    from bornlearn._cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bornlearn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run
