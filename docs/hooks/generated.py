"""The pages that MkDocs makes for itself: the README as the first, and the reference of every settings class."""

import re
from html import escape
from pathlib import Path

from mkdocs.structure.files import File

from bellmark.bandits.settings import SimulationSettings
from bellmark.core.settings_table import described
from bellmark.experiments.settings import Tuning
from bellmark.matches.settings import MatchSettings
from bellmark.mdp.settings import SolveSettings
from bellmark.registry import GROUPS
from bellmark.runs.budget import Budget
from bellmark.runs.options import EvaluationSettings, RunOptions
from bellmark.search.settings import SearchSettings
from bellmark.tables.settings import TableSettings

ROOT = Path(__file__).parents[2]
SHARED = {
    "Budgets": Budget,
    "Any run": RunOptions,
    "eval": EvaluationSettings,
    "solve": SolveSettings,
    "Reading a table": TableSettings,
    "arena": MatchSettings,
    "play": SearchSettings,
    "bandit simulate": SimulationSettings,
    "tune": Tuning,
}
OPENING = """# Settings

Each is a keyword in Python, and a flag with hyphens in place of its underscores. An algorithm's defaults are those of
its first preset; a run's `settings.json` has the values that it really used.
"""


def on_files(files, config):
    readme = re.sub(r"\]\(docs/", "](", (ROOT / "README.md").read_text("utf-8"))
    pages = {
        "index.md": readme,
        "settings.md": "\n".join(reference()),
        "LICENSE": (ROOT / "LICENSE").read_text("utf-8"),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def reference():
    yield OPENING
    sections = {"Commands": [(name, "", settings) for name, settings in SHARED.items()]}
    for title, group in GROUPS.items():
        sections[title] = [(name, entry.summary, entry.settings_class) for name, entry in group.items()]
    for title, classes in sections.items():
        yield f"## {title}\n"
        for name, summary, settings_class in classes:
            yield f"### {name}\n\n{summary}\n\n| Setting | Default | Meaning |\n|---|---|---|"
            for field in described(settings_class):
                choices = f" One of: {', '.join(field.choices)}." * (field.choices not in ([], ["true", "false"]))
                meaning = re.sub(r"[|*_\[\]]", r"\\\g<0>", escape(field.help + choices, quote=False))
                yield f"| `{field.name}` | {field.default} | {meaning} |"
            yield ""
