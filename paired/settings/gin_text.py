"""Prepares gin text for gin's parser, which accepts only ASCII punctuation."""

import re
import unicodedata

from paired.settings.components.values import MAX_DEPTH

_SINGLE_QUOTES = "\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
_SINGLE_QUOTES += "\N{SINGLE LOW-9 QUOTATION MARK}"
_DOUBLE_QUOTES = "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_DOUBLE_QUOTES += "\N{DOUBLE LOW-9 QUOTATION MARK}"
_DASHES = "\N{MINUS SIGN}\N{EN DASH}"

_TOKEN = re.compile(
    rf"""
    (?P<comment> \#[^\n\v\x85\u2028\u2029]* )
    | (?P<string>
        '{{3}} (?:\\.|[^\\])*? '{{3}} | "{{3}} (?:\\.|[^\\])*? "{{3}}
        | ' (?:\\.|[^\\'\n])*+ ' | " (?:\\.|[^\\"\n])*+ "
    )
    | ['{_SINGLE_QUOTES}] (?P<single_quoted> [^'{_SINGLE_QUOTES}\n]*+ ) ['{_SINGLE_QUOTES}]
    | ["{_DOUBLE_QUOTES}] (?P<double_quoted> [^"{_DOUBLE_QUOTES}\n]*+ ) ["{_DOUBLE_QUOTES}]
    | (?P<unclosed> ['"{_SINGLE_QUOTES}{_DOUBLE_QUOTES}] )
    | (?P<negation> [-{_DASHES}] (?= (?:\s|\#[^\n]*+)*+ [%@] ) )
    | (?P<bracket> [][(){{}}] )
    | (?P<other> [^\w\t\n\f\ -~] )
    """,
    re.VERBOSE | re.DOTALL,
)


def normalize_text(text: str) -> str:
    """Replaces the typographic quotes, spaces and minus signs outside strings and comments.

    Raises:
        SyntaxError: At any other such character, at brackets nested more than `MAX_DEPTH` deep,
            or at a minus sign that gin would silently drop.
    """
    depth = 0

    def replace_token(match: re.Match[str]) -> str:
        nonlocal depth
        token, cause = match[0], ""
        match match.lastgroup:
            case "single_quoted":
                return f"'{token[1:-1]}'"
            case "double_quoted":
                return f'"{token[1:-1]}"'
            case "unclosed":
                cause = f"the string that starts with {_describe_character(token)} is not closed"
            case "negation":
                cause = "gin cannot negate a macro. Define it with the negative value"
            case "bracket":
                depth = depth + 1 if token in "([{" else max(depth - 1, 0)
                cause = f"brackets are nested more than {MAX_DEPTH} deep" * (depth > MAX_DEPTH)
            case "other" if token in _DASHES:
                return "-"
            case "other" if unicodedata.category(token) in ("Zs", "Cf"):  # Spaces; zero-width.
                return " " if token.isspace() else ""
            case "other":
                cause = f"unexpected character {_describe_character(token)}"
        if cause:
            line = text.count("\n", 0, match.start()) + 1
            raise SyntaxError(cause, (None, line, None, None))
        return token

    return _TOKEN.sub(replace_token, text)


def describe_syntax_error(message: str, line_text: str) -> str:
    """Rewrites the gin parser's error `message` for `line_text` to state the cause."""
    cause = message.splitlines()[0].rstrip(".")
    quotes = [character for character in line_text if character in _SINGLE_QUOTES + _DOUBLE_QUOTES]
    if quotes:
        return f"{cause}. Replace {_describe_character(quotes[0])} with a straight quote"
    if cause.startswith(("malformed", "Unable to parse value")):
        return (
            "the value is not a Python literal. Strings need quotes, and booleans are True or False"
        )
    if cause == "Expected newline":
        return (
            "expected the end of the line. A value is one literal, such as 0.5 or (32, 32), "
            "and gin evaluates no expressions"
        )
    return cause


def _describe_character(character: str) -> str:
    return f"{character!r} (U+{ord(character):04X} {unicodedata.name(character, 'CONTROL')})"
