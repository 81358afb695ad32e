"""SQL that reads a number as people type it: 0,5 or 1 200.50 or 25% or 1/3 or ($40)."""

SPACES = "\u00a0\u2009\u202f "
CURRENCIES = "$€£¥₹"


def typed_number(cell: str, mark: str) -> str:
    """The cell's value when `mark` is its decimal mark, or null if it cannot be read that way."""
    other = "," if mark == "." else "."
    group = f"[{other}{SPACES}''’]"
    digits = rf"([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?"

    def read(text: str) -> str:
        bare = f"replace(regexp_replace({text}, '{group}', '', 'g'), '{mark}', '.')"
        return f"case when regexp_full_match({text}, '[+-]?{digits}') then try_cast({bare} as double) end"

    return f"""case
        when ends_with({cell}, '%') then ({read(f"rtrim({cell}, '%{SPACES}')")}) / 100
        when regexp_full_match({cell}, '[^/]+/[^/]+')
            then ({read(f"trim(split_part({cell}, '/', 1))")}) / nullif({read(f"trim(split_part({cell}, '/', 2))")}, 0)
        else {read(cell)} end"""


def undecorated(cell: str) -> str:
    """The cell with no currency sign, and with a plain minus for a typeset one or for an accountant's brackets."""
    plain = rf"regexp_replace(translate({cell}, '−–', '--'), '[{SPACES}]*[{CURRENCIES}][{SPACES}]*', '')"
    return rf"regexp_replace({plain}, '^\(([^+-].*)\)$', '-\1')"
