"""URLs in the config, which can be printed without giving away a secret."""

from dataclasses import dataclass, replace
from typing import Annotated

from yarl import URL

from streamod.core.settings import written_as


@dataclass(frozen=True, repr=False)
class SafeUrl:
    """Shown without its user, password and query; `whole` has them.

    >>> parse_url("http://me:hunter2@db:9090/prom?key=abc") / "api/v1/query"
    http://db:9090/prom/api/v1/query
    >>> parse_secret_url("https://hooks.slack.com/services/T0/B0/xyz")
    https://hooks.slack.com/...
    """

    whole: URL
    secret_path: bool = False

    def __repr__(self) -> str:
        path = "" if self.whole.raw_path == "/" else "/..." if self.secret_path else self.whole.raw_path
        return f"{self.whole.origin()}{path}"

    def __truediv__(self, path: str) -> "SafeUrl":
        return replace(self, whole=(self.whole / path).with_query(self.whole.query))

    def secrets(self) -> list[str]:
        url = self.whole
        parts = [*url.parts[1:], *url.raw_parts[1:]] if self.secret_path else []
        return [url.password or url.user or "", url.raw_query_string, *url.query.values(), *parts]


def parse_url(value: object) -> SafeUrl:
    if isinstance(value, SafeUrl):
        return value
    try:
        url = URL(str(value).strip())
        if url.scheme in ("http", "https") and url.host and url.host.isprintable() and " " not in url.host:
            return SafeUrl(url)
    except ValueError:  # its message would quote the URL
        pass
    raise ValueError("must be a URL that starts with http:// or https://, like http://127.0.0.1:9090")


def parse_secret_url(value: object) -> SafeUrl:
    return replace(parse_url(value), secret_path=True)


Url = Annotated[SafeUrl, written_as(parse_url)]
SecretUrl = Annotated[SafeUrl, written_as(parse_secret_url)]  # its path is a credential, as a Slack webhook's is
