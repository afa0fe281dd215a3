"""Bytes to text, for the files that people save from spreadsheets and editors."""

import re

# No code page uses these delimiters as part of a character.
_CELL_BEYOND_ASCII = re.compile(rb'(?<![^\t\r\n,;"<>])[^\t\r\n,;"<>\x80-\xff]*+[\x80-\xff][^\t\r\n,;"<>]*')


def decode_text(data: bytes, encoding: str | None = None) -> tuple[str, str] | None:
    """The text and the name of its encoding, or None if it is not text."""
    encoding = encoding or detect_encoding(data)
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError):
        return None
    return None if "\0" in text else (text.lstrip("\ufeff"), encoding.upper().removesuffix("-SIG"))


def detect_encoding(data: bytes) -> str:
    from chardet import EncodingEra, detect

    # chardet is shown the distinct cells beyond ASCII. In a whole table, the file names outweigh them.
    cells = b" ".join(dict.fromkeys(cell[0] for cell in _CELL_BEYOND_ASCII.finditer(data)))
    return detect(cells, encoding_era=EncodingEra.MODERN_WEB)["encoding"] or "utf-8"
