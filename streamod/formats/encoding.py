"""The encoding of a saved file."""

import charset_normalizer

# With more, short Western text is misread. Of those that fit, the one of the lowest rank wins.
_RANKS = {"utf_8": 0, "utf_16": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
_MOST_MESS = 3.0  # tables of signs and coloured logs stay below this; UTF-16, read as anything else, does not


def guess_encoding(head: bytes) -> str:
    guesses = charset_normalizer.from_bytes(head, cp_isolation=list(_RANKS), threshold=_MOST_MESS)
    # Nearly any bytes are valid in the higher ranks, so there they must look tidy too.
    fitting = (guess.encoding for guess in guesses if not _RANKS[guess.encoding] or guess.chaos < 1)
    return min(fitting, key=_RANKS.__getitem__, default="utf_8")
