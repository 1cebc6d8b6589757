"""The site's configuration. Nothing here may make a page fetch from another host."""

import subprocess
import sys

import bornlearn

project, release = "bornlearn", bornlearn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# Anchors as GitHub makes them, so that a link works both in the site and in the repository.
myst_heading_anchors = 4

# api/commands.md takes each command's section from Typer. Its "--" must not become a dash.
_typer = [sys.executable, "-X", "utf8", "-m", "typer", "bornlearn._cli", "utils", "docs"]
_commands = subprocess.check_output([*_typer, "--name", "bornlearn"], encoding="utf-8")
myst_enable_extensions = ["substitution"]
myst_substitutions = {"commands": _commands[_commands.index("\n## ") :]}
smartquotes_action = "q"

# In a docstring, `name` links to that name if the reference has it.
default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"bornlearn {release}"
html_static_path = html_css_files = ["style.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False
