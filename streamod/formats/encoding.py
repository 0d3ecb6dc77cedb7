"""The encoding of a saved file, and what becomes of bytes that do not fit an encoding."""

KEEP_BYTES = "backslashreplace"  # writes them as \xfc, so that names which differ in them stay different
# With more, short text is misread.
_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def guess_encoding(head: bytes) -> str:
    import chardet  # slow to import, and streams do without

    found = chardet.detect(head, include_encodings=_CANDIDATES, no_match_encoding="utf-8", compat_names=False)
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])  # None is for binary data
