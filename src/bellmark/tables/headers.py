"""Finding the header among a table's first rows, and our columns in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bellmark.core.errors import BellmarkError, some_names, unknown_name

ROWS_SEARCHED = 100


def plain(name: str) -> str:
    """A heading without its letter case, spacing, punctuation, bracketed unit, or a leading or trailing "id"."""
    letters = re.sub(r"[^\w']|_", "", re.sub(r"(?<=\w)\s*[(\[].*[)\]]\s*$", "", re.sub("[′’]", "'", name.casefold())))
    return re.sub(r"^id(?=.)|(?<=.)id$", "", letters.lstrip("'"))


@dataclass(frozen=True)
class Wanted:
    """Our columns with the plain headings that stand for each, the ones that must be there, and the user's mapping."""

    synonyms: Mapping[str, Sequence[str]]
    required: Sequence[str]
    mapped: Mapping[str, str]
    can_map: bool = True
    # Further columns that the user asked for: a name of ours for each, and its heading.
    extras: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.mapped.keys() - self.synonyms.keys():
            raise unknown_name("column", name, self.synonyms)

    def candidates(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """For each of our columns that the row names, the places that might be it."""
        cells, plains = [cell.strip() for cell in cells], [plain(cell) for cell in cells]
        found = {
            name: _places(cells, heading.strip()) or _places(plains, plain(heading) or heading)
            for name, heading in {**self.mapped, **self.extras}.items()
        }
        taken = {
            place
            for name, places in found.items()
            for place in places
            if name in self.mapped or plains[place] not in self.synonyms
        }
        free = ["" if place in taken else heading for place, heading in enumerate(plains)]
        # In a header that uses our own names, a column such as "source" is just another column.
        ours = sum(plain(name) in free for name in self.required) >= 2
        for name in self.synonyms.keys() - self.mapped.keys():
            like = [place for place, heading in enumerate(free) if heading in self.synonyms[name]]
            found[name] = (ours and _places(free, plain(name))) or like
        return {name: found[name] for name in (*self.synonyms, *self.extras) if found[name]}

    def search(self, rows: Iterable[Sequence[str]]) -> tuple[tuple[bool, int, int], int]:
        """The likeliest header's score, which is first whether it is complete, and its index."""
        best, index = (False, 0, 0), 0
        for number, cells in zip(range(ROWS_SEARCHED), rows, strict=False):
            found = self.candidates(cells)
            score = (found.keys() >= set(self.required), len(found), sum(bool(cell.strip()) for cell in cells))
            if score > best:
                best, index = score, number
            if score[0]:
                break
        return best, index

    def places(self, source: str, header: Sequence[str]) -> dict[str, int]:
        found = self.candidates(header)
        for name in (*self.mapped, *self.required, *self.extras):
            if name in found:
                continue
            if (heading := {**self.mapped, **self.extras}.get(name)) is not None:
                raise BellmarkError(f"{source} has no column {heading!r}. {_described(header)}")
            raise self.lacks(source, header, *(name for name in self.required if name not in found))
        for name, places in found.items():
            if len(places) > 1:
                can_pick = self.can_map and name in self.synonyms and header[places[0]] != header[places[1]]
                mend = f", or pick one with --column {name}=HEADING" * can_pick
                raise BellmarkError(
                    f"In {source}, columns {places[0] + 1} and {places[1] + 1} could both be the "
                    f"{self.extras.get(name, name)}. Rename one{mend}."
                )
            if name in self.extras and (same := [ours for ours in self.required if found[ours] == places]):
                raise BellmarkError(f"In {source}, {self.extras[name]!r} is the {same[0]} itself. Name another column.")
        return {name: places[0] for name, places in found.items()}

    def lacks(self, source: str, header: Sequence[str], *names: str) -> BellmarkError:
        """Names all that could be mapped at once, so that a table with its own headings takes one more try."""
        message = f"{source} has no {' or '.join(names)} column. {_described(header)}"
        if not any(cell.strip() for cell in header):
            return BellmarkError(message)
        if not self.can_map:
            return BellmarkError(f"{message} Name it in the header.")
        flags = ", ".join(f"--column {name}=HEADING" for name in names)
        message += f' Name it in the header, or map it with {flags} (columns={{"{names[0]}": "HEADING"}} in Python).'
        others = [name for name in self.synonyms if name not in (*names, *self.candidates(header))]
        return BellmarkError(message + f" These can be mapped too: {', '.join(others)}." * bool(others))


def _described(header: Sequence[str]) -> str:
    headings = [cell.strip() for cell in header if cell.strip()]
    return f"Its columns are {some_names(headings, len(headings), 12)}." if headings else "It is empty."


def _places(cells: Sequence[str], word: str) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell == word]
