"""Sphinx's settings for the manual."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import pbnstats

project = "pbnstats"
copyright = "the pbnstats developers"
release = pbnstats.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinxarg.ext",
]
smartquotes = False  # it would turn --flag into a dash
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
myst_ref_domains = ["std", "py"]

templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"
autodoc_default_options = {"members": True, "exclude-members": "set_fit_request,set_score_request"}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"
numpydoc_class_members_toctree = False
numpydoc_show_inherited_class_members = False

html_theme = "furo"
html_title = "pbnstats"
html_math_renderer = "mathml"


def write_mathml(translator, node):
    """Write a formula as MathML, which a browser shows with no script and no network."""
    is_block = isinstance(node, nodes.math_block)
    mathml = tex2mathml(node.astext(), as_block=is_block)
    mathml = mathml.replace(' accent="true"', "")  # Chromium draws an accent through its letter
    block = f'<div class="math" style="padding: 0.5em 0">{mathml}</div>'
    translator.body.append(block if is_block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
