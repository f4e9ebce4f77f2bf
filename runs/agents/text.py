"""Text files as editors save them."""

import codecs
from pathlib import Path

from runs.agents.wording import fault_at

# UTF-32 first: its little-endian mark starts with UTF-16's.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode_text(file: Path, content: bytes) -> str:
    encoding = next((name for mark, name in MARKS.items() if content.startswith(mark)), "utf-8")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"byte 0x{content[error.start]:02x} is not valid {encoding.upper()}. Save the file as UTF-8."
        raise fault_at(file, line, cause) from None
    if "\0" in text:
        line = text[: text.index("\0")].count("\n") + 1
        raise fault_at(
            file, line, "there is a NUL byte, as in UTF-16 without a byte-order mark. Save the file as UTF-8."
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
