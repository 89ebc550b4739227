"""The documents of a `RedisSaver`, its async twin or a shallow one. Nothing of ours is ever kept among them."""

from pathlib import Path
from urllib.parse import parse_qs, parse_qsl, urlencode, urlsplit

from sweeper.sources import Store

_EXAMPLE = "redis://host:6379"
_PREFIXES = {"checkpoint_prefix": "checkpoint", "checkpoint_write_prefix": "checkpoint_write"}


def parts_of(located: str) -> tuple[str, str, str]:
    """The URL for redis-py, and the saver's two prefixes, which are options of the DSN that only the sweeper knows."""
    url, _, query = located.partition("?")
    options = _PREFIXES | dict(parse_qsl(query))
    prefix, write_prefix = (options.pop(name) for name in _PREFIXES)
    return f"{url}?{urlencode(options)}", prefix, write_prefix


def _locate(dsn: str, folder: Path) -> str | None:
    scheme, is_url, rest = dsn.strip().partition("://")
    if not is_url or scheme.lower() not in ("redis", "rediss"):
        return None
    try:
        parts = urlsplit(url := f"{scheme.lower()}://{rest}")
        if not parts.hostname or parts.port == 0 or "@" in parts.path + parts.fragment:
            raise ValueError
    except ValueError:  # its own text may quote a part of the password
        raise ValueError(f"write {_EXAMPLE}, and percent-encode any / ? # or @ in a password") from None
    if {parts.path.strip("/"), *parse_qs(parts.query).get("db", ())} - {"", "0"}:
        raise ValueError("the Redis savers work only in database 0; remove the database's number")
    return url


STORE = Store(
    name="Redis",
    package=__name__,
    example=_EXAMPLE,
    locate=_locate,
    savers=(
        "langgraph.checkpoint.redis.RedisSaver",
        "langgraph.checkpoint.redis.aio.AsyncRedisSaver",
        "langgraph.checkpoint.redis.shallow.ShallowRedisSaver",
        "langgraph.checkpoint.redis.ashallow.AsyncShallowRedisSaver",
    ),
    driver="redis.exceptions",
)
