"""Escaping of arbitrary Unicode text as ASCII LaTeX that needs no package."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

#: The LaTeX for special characters and for this package's symbols.
_ESCAPES = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",  # after ! or ? it would form an inverted mark
    '"': r"\texttt{\symbol{34}}",  # the other fonts have only curly quotes
    "π": r"$\pi$",
    "ρ": r"$\rho$",
    "φ": r"$\phi$",
    "σ̃": r"$\tilde\sigma$",
    "σ": r"$\sigma$",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
#: The characters whose spelling in pylatexenc needs no package. About half of its others do.
_NO_PACKAGE = re.compile(
    "(?![ŉΐ‑‵])"
    "[\u00a0-\u0192\u0386-\u03d1ϕϖϱϵʼ"  # Latin and Greek
    "\u2000-\u20b1℃℉ℓ№™ℏ"  # punctuation, superscripts, subscripts, currencies and units
    "←-↙⇐-⇕∀∂∃∆-∍∏-∓∕∗-∞∠∣∥∧-∫∼≃≅≈≠-≥≪≫⊂-⊇⊕-⊙⊥⋅⋯△○]"
)
#: The characters among these that need the font encoding T1, which LaTeX always defines.
_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų‚„‹›"
#: The letters of the font encoding T2A, which a Cyrillic document loads.
_IN_T2A = re.compile("[\u0401-\u040c\u040e-\u044f\u0451-\u045c\u045e\u045fҐґ]")


def escape(text: str) -> str:
    """Return LaTeX that typesets `text` literally."""
    return _encoder()(text)


@functools.cache
def _encoder() -> Callable[[str], str]:
    from pylatexenc import latexencode  # type: ignore[import-untyped]

    known = latexencode.get_builtin_uni2latex_dict()
    spellings = {code: known[code] for code in known if _NO_PACKAGE.match(chr(code))}
    for char in _IN_T1:
        spellings[ord(char)] = _in_encoding("T1", known[ord(char)])
    for code in known:
        if _IN_T2A.match(chr(code)):
            loaded, otherwise = _in_encoding("T2A", known[code]), _by_code_point(chr(code))
            spellings[code] = rf"{{\ifcsname T@T2A\endcsname{loaded}\else{otherwise}\fi}}"
    regex_rules = [
        (re.compile(re.escape(char)), lambda match: _ESCAPES[match[0]]) for char in _ESCAPES
    ]
    regex_rules.append((re.compile(r"[\x00-\x1f\x7f]"), lambda match: " "))
    regex_rules.append((re.compile("-(?=-)"), lambda match: "-{}"))  # two hyphens would make a dash
    rule = latexencode.UnicodeToLatexConversionRule
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[
            rule(latexencode.RULE_REGEX, regex_rules),
            rule(latexencode.RULE_DICT, spellings),
        ],
        unknown_char_policy=_by_code_point,
        unknown_char_warning=False,
    ).unicode_to_latex


def _in_encoding(encoding: str, spelling: str) -> str:
    return rf"{{\fontencoding{{{encoding}}}\selectfont{spelling}}}"


def _by_code_point(char: str) -> str:
    """Return LaTeX for a character: itself in XeLaTeX or LuaLaTeX, its code point in pdfLaTeX."""
    code = f"{ord(char):04X}"
    return rf'{{\ifdefined\Umathchar\symbol{{"{code}}}\else[U+{code}]\fi}}'
