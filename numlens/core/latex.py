"""Text and tables as LaTeX that pdfLaTeX compiles, with no package but booktabs. No text is read as markup."""

import re
import unicodedata
from collections.abc import Mapping

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

#: What LaTeX's default fonts can set: ASCII, most of the Latin and Greek letters, and the usual signs.
_SETTABLE = re.compile(
    r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])"
    r"[ -~\xa0-žΑ-ΡΣ-Ωα-ω–—‘’“”†•…‰′€™←↑→↓↔∂−∓√∝∞∼≈≠≡≤≥]"
)
#: A plain bar would be set as a dash. The others have no entry in pylatexenc that the default fonts can set.
_SUBSTITUTES = {"|": r"\textbar{}", "⁻": r"\textsuperscript{--}", "⁺": r"\textsuperscript{+}"}
#: The headings of columns whose keys are not words.
_HEADINGS = {
    "n": "n",
    "r2": "R²",
    "iia": "IIA",
    "low": "95% low",
    "high": "95% high",
    "id": "ID",
}


def _character(character: str) -> str:
    if character in _SUBSTITUTES:
        return _SUBSTITUTES[character]
    if _SETTABLE.match(character):
        return unicode_to_latex(character, replacement_latex_protection="braces-after-macro")
    decomposition = unicodedata.decomposition(character)
    plain = unicodedata.normalize("NFKC", character)
    if decomposition.startswith("<super>"):
        return rf"\textsuperscript{{{text(plain)}}}"
    if decomposition.startswith("<sub>"):
        return rf"\textsubscript{{{text(plain)}}}"
    if plain != character:
        return text(plain)
    return f"(U+{ord(character):04X})"


def text(given: str) -> str:
    """On one line. A character that pdfLaTeX cannot set, such as a Cyrillic one, is written as its code point."""
    one_line = re.sub(r"\s+", " ", unicodedata.normalize("NFC", given))
    return "".join(map(_character, one_line))


def heading(key: str) -> str:
    """A column's key in words: "swapped_margin" gives "Swapped margin"."""
    words = [_HEADINGS.get(word, word) for word in key.split("_")]
    joined = " ".join(words)
    if key == "n" or not joined[:1].isascii():
        return joined
    return joined[:1].upper() + joined[1:]


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_float(value):
        return text(f"{value:z.2f}".replace("-", "−"))
    written = text(str(value))
    # The end of the row above would take these as its own.
    return "{}" + written if written.startswith(("[", "*")) else written


def table(rows: pd.DataFrame, headings: Mapping[str, str] | None = None, caption: str | None = None) -> str:
    """A booktabs tabular with two decimals; with a caption, inside a table. `headings` are by the columns' keys."""
    rows = rows.drop(columns="link", errors="ignore")
    headings = headings or {}
    titles = [_cell(headings.get(key, heading(str(key)))) for key in rows.columns]
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in rows.dtypes)
    cells = pd.DataFrame([map(_cell, row) for row in rows.itertuples(index=False)], columns=titles)
    styled = cells.style.hide(axis="index")
    return str(styled.to_latex(column_format=alignment, hrules=True, caption=caption and text(caption)))
