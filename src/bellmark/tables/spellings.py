"""What is left of a name without the differences that a slip or a spreadsheet makes."""

import re
import unicodedata


def folded(name: str) -> str:
    """Without letter case, spacing, invisible characters, or a whole number's final .0."""
    text = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    return re.sub(r"(?<=\d)\.0$", "", text) if text.endswith(".0") else text
