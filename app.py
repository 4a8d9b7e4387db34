"""What Streamlit runs for each view of a page."""

import launcher  # noqa: F401  (makes this folder the package `tilescope`)
from tilescope.viz.server import site

site.show()
