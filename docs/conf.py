"""Sphinx's settings. `make docs` builds the manual into build/manual."""

import gc
import re
import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

sys.path.insert(0, str(Path(__file__).parents[1]))

from cudtw import __version__

gc.disable()  # the build is short, and makes so many small objects that collecting them slows it

project = "cudtw"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_gallery.gen_gallery"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # the docstrings quote strings that are to be typed

default_role = "py:obj"
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

# The examples, from first steps to advanced ones. `-D plot_gallery=0` builds their pages without running them.
LESSONS = [
    "demo", "alignments", "elastic_measures", "soft_dtw", "choose_clusters", "long_table", "pipelines", "recordings",
    "forecast", "weak_alignment", "signature_kernel", "kernel_ridge", "generator", "filtrations",
    "proteins", "substitutions", "protein_matrix",
]  # fmt: skip
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"_shared\.py$",
    "within_subsection_order": ExplicitOrder([f"{name}.py" for name in LESSONS]),
    "nested_sections": False,
    "capture_repr": (),
    "download_all_examples": False,
    "notebook_extensions": set(),
    "remove_config_comments": True,
    "show_signature": False,
    "write_computation_times": False,
}
suppress_warnings = ["config.cache"]  # the order above is an object, which Sphinx does not keep between builds

html_theme = "furo"
html_title = f"cudtw {release}"
html_show_copyright = False
html_copy_source = False

# The methods whose docstring is scikit-learn's, or torch's, and so speaks of their manuals and not of series.
BORROWED_METHODS = {
    "fit_predict": "Fit, and return ``labels_``.",
    "fit_transform": "Fit, and transform the same series.",
    "forward": "What a call of the module takes.",
    "score": "scikit-learn's score of the predictions: a classifier's accuracy, or a regressor's R².",
}


def is_borrowed(member):
    return (getattr(member, "__module__", None) or "").startswith("sklearn")


def skip_plumbing(app, what, name, member, skip, options):
    return skip or name.startswith("set_") or (is_borrowed(member) and name not in BORROWED_METHODS)


def describe_borrowed(app, what, name, member, options, lines):
    if is_borrowed(member) or (name.endswith(".forward") and not member.__doc__):
        lines[:] = [BORROWED_METHODS[name.rpartition(".")[2]], ""]


def look_in_the_package(app, env, node, text):
    """Link a bare name in a submodule's docstring to that name in cudtw."""
    if node.get("refdomain") != "py":
        return None
    target = f"cudtw.{node['reftarget']}"
    return env.get_domain("py").resolve_xref(env, node["refdoc"], app.builder, "obj", target, node, text)


def link_to_the_gallery(app, page, source):
    """A page that is read as a file links to an example's script, since the gallery is not built there."""
    script = r"\]\(\.\./examples/(?:(\w+)\.py)?\)"
    source[0] = re.sub(script, lambda link: f"](gallery/{link[1] or 'index'}.rst)", source[0])


def setup(app):
    app.connect("source-read", link_to_the_gallery)
    app.connect("missing-reference", look_in_the_package)
    app.connect("autodoc-skip-member", skip_plumbing)
    app.connect("autodoc-process-docstring", describe_borrowed, priority=400)  # before numpydoc
