"""What the real backlog says about a configuration. A misspelt type or field is valid, and turns an SLA off."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator

from sweeper.engine.assess import Assessment
from sweeper.plain import one_line
from sweeper.policy.schema import Config

MOST_TYPES = 5


class Coverage:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._ungoverned: Counter[str] = Counter()
        self._attention: Counter[str] = Counter()
        self._shown: dict[str, set[str]] = defaultdict(set)

    def add(self, assessment: Assessment) -> None:
        for row in assessment.rows:
            if row.attention:
                self._attention[row.attention] += 1
            elif row.policy:
                self._shown[row.policy] |= row.fields.keys()
            elif row.type:
                self._ungoverned[row.type] += 1

    def warnings(self) -> Iterator[str]:
        named = {kind: policy.name for policy in self._config.policies for kind in policy.types}
        for kind, count in self._ungoverned.most_common(MOST_TYPES):
            close = [] if kind in named else difflib.get_close_matches(kind, named, 1, 0.85)
            hint = f'; policy {named[close[0]]} has "{close[0]}", which may be a typo' if close else ""
            yield f'no policy matches {count} of type "{one_line(kind)}", so nothing is done about them{hint}'
        for name, shown in self._shown.items():
            for path in (path for path in self._config.by_name[name].show if path not in shown):
                yield f"policy {name} shows {path}, which none of its waits has"
        for reason, count in self._attention.items():
            yield f"{count} need attention ({reason}); `sweeper explain THREAD` says why"
