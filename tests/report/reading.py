"""A page as its reader meets it."""

import html
import re

ODD_LABELS = ["<b>bold</b>", "$x$", "_hidden", "Ψυχή жук", "long_" * 30, "$\\frac{ {{ 7*7 }}$"]


def words(page):
    """The visible text, on one line."""
    body = getattr(page, "html", page).partition("<body>")[2]
    spaced = re.sub(r"</(td|th|dt|dd|li|p|h\d)>", " ", body)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())


def answer(page):
    """The opening sentence."""
    return words("<body>" + re.search(r"<h1.*?</h1>", getattr(page, "html", page), re.DOTALL)[0])
