"""Finds the fields of a web server's log lines: `client ident user [time] "request" status bytes` and what follows."""

from streamod.core.arrays import Bytes, Ids
from streamod.formats.lines_kernel import closing_quote, line_end, set_bounds, skip_blanks
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, digits

FIELDS = ("vhost", "client", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent")
VHOST, CLIENT, USER, TIME, METHOD, PATH, PROTOCOL, STATUS, BYTES, REFERER, AGENT, REQUEST_TIME = range(len(FIELDS) + 1)
GOOD, BLANK, MALFORMED = range(3)
BARE_WHOLE, BARE_FRACTION, SECONDS, MILLISECONDS, MICROSECONDS = range(5)  # how a request time is written

_NEWLINE, _SPACE, _QUOTE, _OPEN, _CLOSE, _DASH, _POINT, _QUERY, _EQUALS = b'\n "[]-.?='
_LETTER_S, _LETTER_M, _LETTER_U = b"smu"
_SHORT_KEY, _LONG_KEY = int.from_bytes(b"rt"), int.from_bytes(b"request_time"[-7:])


@step
def _word_end(text: Bytes, at: int) -> int:
    while byte(text, at) > _SPACE:
        at += 1
    return at


@step
def _read_client(text: Bytes, at: int, bounds: Ids, line: int) -> int:
    """Returns the place of the time's opening bracket, or -1."""
    first, words, second, last = at, 0, at, at
    while byte(text, at) != _OPEN or words < 3:
        last, end = at, _word_end(text, at)
        if byte(text, end) != _SPACE:
            return -1
        words, at = words + 1, end + 1
        second = at if words == 1 else second
    if words == 4 and byte(text, second) != _DASH:
        set_bounds(bounds, VHOST, line, first, second - 1)
        first = second
    set_bounds(bounds, CLIENT, line, first, _word_end(text, first))
    set_bounds(bounds, USER, line, last, at - 1)
    return at


@step
def _read_request(text: Bytes, start: int, end: int, bounds: Ids, line: int) -> None:
    """A request that is not `METHOD path protocol`, as port scanners send, leaves the three fields empty."""
    method_end, protocol = _word_end(text, start), end
    while protocol > method_end and byte(text, protocol - 1) != _SPACE:
        protocol -= 1
    if method_end + 1 < protocol < end:
        path_end = method_end + 1
        while path_end < protocol - 1 and byte(text, path_end) != _QUERY:
            path_end += 1
        set_bounds(bounds, METHOD, line, start, method_end)
        set_bounds(bounds, PATH, line, method_end + 1, path_end)
        set_bounds(bounds, PROTOCOL, line, protocol, end)


@step
def _unit(text: Bytes, at: int, end: int) -> int:
    """The unit that this text names, or -1."""
    if byte(text, end - 1) != _LETTER_S or end - at > 2:
        return -1
    first = byte(text, at)
    return (
        SECONDS if end - at == 1 else MILLISECONDS if first == _LETTER_M else MICROSECONDS if first == _LETTER_U else -1
    )


@step
def _read_rest(text: Bytes, at: int, bounds: Ids, units: Bytes, line: int) -> int:
    """The request time is the number named so, or the first with a unit or a fraction, or the only whole number."""
    quoted = rank = whole_numbers = 0
    while byte(text, at) == _SPACE:
        start, key, named = at + 1, 0, False
        at = start
        while byte(text, at) > _QUOTE and byte(text, at) != _EQUALS:
            key, at = (key << 8 | byte(text, at)) & (1 << 56) - 1, at + 1
        if byte(text, at) == _EQUALS:
            start, named = at + 1, True
        if byte(text, start) == _QUOTE:
            start += 1
            end = closing_quote(text, start)
            at = end + (byte(text, end) == _QUOTE)
            if quoted < 2 and not named:
                set_bounds(bounds, REFERER + quoted, line, start, end)
                quoted += 1
                continue
        else:
            end = at = _word_end(text, at)
        point, _ = digits(text, start, end, 0)
        after, _ = digits(text, point + (byte(text, point) == _POINT), end, 0)
        unit = _unit(text, after, end) if after < end else BARE_FRACTION if point < end else BARE_WHOLE
        if point == start or unit < 0 or (named and key != _SHORT_KEY and key != _LONG_KEY):
            continue
        own_rank = 4 if named else 1 + min(unit, SECONDS)
        whole_numbers += own_rank == 1
        if own_rank > rank:
            rank, units[line] = own_rank, unit
            set_bounds(bounds, REQUEST_TIME, line, start, after)
    if rank == 1 and whole_numbers > 1:
        set_bounds(bounds, REQUEST_TIME, line, 0, 0)
    return at


@step
def _read_line(text: Bytes, at: int, bounds: Ids, units: Bytes, line: int) -> tuple[int, int]:
    """Returns a place no later than the line's end, and its status code or -1."""
    start = at = _read_client(text, at, bounds, line) + 1
    if not at:
        return 0, -1
    while byte(text, at) != _CLOSE and byte(text, at) != _NEWLINE:
        at += 1
    if byte(text, at) != _CLOSE or byte(text, at + 1) != _SPACE or byte(text, at + 2) != _QUOTE:
        return at, -1
    set_bounds(bounds, TIME, line, start, at)
    end = closing_quote(text, at + 3)
    if byte(text, end) != _QUOTE or byte(text, end + 1) != _SPACE:
        return end, -1
    _read_request(text, at + 3, end, bounds, line)
    at, status = digits(text, end + 2, len(text), 0)
    if at != end + 5 or byte(text, at) != _SPACE:
        return at, -1
    set_bounds(bounds, STATUS, line, at - 3, at)
    end = _word_end(text, at + 1)
    if end == at + 1:
        return at, -1
    set_bounds(bounds, BYTES, line, at + 1, at + 1 if byte(text, at + 1) == _DASH else end)
    return _read_rest(text, end, bounds, units, line), status


@scanning_kernel
def scan(text: Bytes, bounds: Ids, units: Bytes, statuses: Ids, outcomes: Bytes) -> None:
    """Fills in `bounds`, a table of fields × lines, and `units`. Both start as zeros."""
    at = 0
    for line in range(len(outcomes)):
        at = skip_blanks(text, at)
        outcomes[line], statuses[line] = BLANK, 0
        if byte(text, at) != _NEWLINE:
            reached, status = _read_line(text, at, bounds, units, line)
            at, statuses[line], outcomes[line] = max(at, reached), status, GOOD if status >= 0 else MALFORMED
        at = line_end(text, at) + 1
