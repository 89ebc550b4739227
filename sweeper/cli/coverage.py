"""What the real backlog says about a configuration. A misspelt type or field is valid, and turns an SLA off."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator
from shlex import quote

from sweeper.engine.assessment import Assessment
from sweeper.model import Key
from sweeper.notify.compose import PassedOver
from sweeper.plain import one_line
from sweeper.policy.schema import Config

MOST_TYPES = 5


class Coverage:
    """Collects waits, and warns of those that the policies miss."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._ungoverned: Counter[str] = Counter()
        self._attention: dict[str, list[str]] = defaultdict(list)
        self._shown: dict[str, set[str]] = defaultdict(set)
        self._templates: dict[tuple[str, PassedOver], set[Key]] = defaultdict(set)

    def add(self, assessment: Assessment) -> None:
        for key, subject in assessment.subjects.items():
            for template in subject.unusable_templates():
                self._templates[subject.policy.name, template].add(key)
        for row in assessment.rows:
            if row.attention:
                self._attention[row.attention].append(row.thread_id)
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
        for (name, template), keys in self._templates.items():
            count, example = len(keys), one_line(min(keys).thread_id)
            yield f"policy {name}, on {count} of its waits (such as thread {example}): {template}"
        for reason, threads in self._attention.items():
            yield f"{len(threads)} need attention ({reason}); see `sweeper explain {quote(one_line(threads[0]))}`"
