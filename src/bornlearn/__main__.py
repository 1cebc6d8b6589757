"""``python -m bornlearn``."""

from bornlearn._cli import main

main()
