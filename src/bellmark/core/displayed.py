"""What lets a notebook show an object as tables and pictures."""

import pkgutil


class Displayed:
    def _repr_html_(self) -> str:
        # By name, since reports lie above all that they show, and Matplotlib is slow to import.
        return pkgutil.resolve_name("bellmark.reports.notebook:html_of")(self)
