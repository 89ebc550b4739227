import json
import re
from datetime import timedelta

import jsonschema
import pytest
from ruamel.yaml import YAML

from sweeper.base.errors import ConfigError
from sweeper.config.loading import load
from sweeper.policy.durations import parse_duration, spell
from tests.world import ROOT

HEAD = "database: {dsn: 'host=h'}\ngraphs: {g: {import: 'm:g'}}\nreceivers: {approvers: {webhook: 'http://h'}}\n"
CLEAN = """\
database:
  dsn: ${DSN:-host=h}
x-first: &first {after: 4h, action: remind}
policies:
  - name: 大额付款
    match: {type: 付款, payload.urgent: &yes true, payload.late: *yes, payload.code: 007, payload.at: 17:30}
    steps:
      - *first
      - {<<: *first, after: 5h}
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **environment):
        path = tmp_path / "sweeper.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, environment)

    return read


@pytest.fixture
def faults(read):
    def faults(content, **environment):
        with pytest.raises(ConfigError) as raised:
            read(content, **environment)
        return [line.partition("sweeper.yaml:")[2] for line in str(raised.value).splitlines()]

    return faults


def one_policy(steps, more="match: {type: a}"):
    return f"{HEAD}calendars: {{c: {{timezone: UTC}}}}\npolicies:\n- {{name: p, {more}, steps: [{steps}]}}\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        ("---\nversion: '1'\n" + CLEAN.replace("\n", "  \n\n")).encode(),
    ],
)
def test_a_file_as_people_save_it(read, saved):
    (policy,) = read(saved).config.policies
    assert (policy.name, [step.after for step in policy.steps]) == (
        "大额付款",
        [timedelta(hours=4), timedelta(hours=5)],
    )
    assert json.dumps(list(policy.match.values())[1:]) == '[true, true, "007", "17:30"]'


def test_every_fault_is_reported_at_once_with_its_line_and_way_out(faults):
    assert faults(
        HEAD
        + """\
safty: {grace: 1h}
policies:
  - name: p
    match: {type: a}
    match: {type: b}
    steps:
      - {after: 2 dayz, action: remnd}
      - {after: 1h, action: remind, notify: aprovers, mesage: hi}
      - {after: "${UNSET}", action: remind}
"""
    ) == [
        '4: safty: unknown key; did you mean "safety"?',
        "8: policies[0].match: duplicate key, first given on line 7; remove one",
        '10: policies[0].steps[0].after: "2 dayz" is not a duration; write 90s, 30m, 4h, 2d or 1h30m',
        '10: policies[0].steps[0].action: "remnd" is not known here; did you mean "remind"?',
        '11: policies[0].steps[1].notify[0]: there is no receiver named "aprovers"; did you mean "approvers"?',
        '11: policies[0].steps[1].mesage: unknown key; did you mean "message"?',
        "12: policies[0].steps[2].after: the variable UNSET is not set; set it, or write ${UNSET:-default}",
    ]


@pytest.mark.parametrize(
    ("steps", "more", "message"),
    [
        ("{after: 1h, action: reject}", None, "`answer: false`.*`preset: timeout`"),
        ("{after: 1h, action: reject, answer: null}", None, "exactly one"),
        ("{after: 1h, action: reject, answer: false, preset: timeout}", None, "exactly one"),
        ("{after: 1h, action: reject, answer: no}", None, "no is ambiguous"),
        ("{after: 1h, action: reject, answer: {ok: No}}", None, "No is ambiguous"),
        ("{after: 1h, action: reject, answer: {{ type }} }", None, "needs quotes"),
        ("{after: 1h, action: approve, answer: true}", None, "allow_approve"),
        ("{after: 2h, action: remind}, {after: 1h, action: escalate}", None, "in order"),
        ("{after: 1h, action: expire}, {after: 2h, action: remind}", None, "is final"),
        ("{after: 1h, action: expire, every: 1h}", None, "only for remind"),
        ("{after: 1h, action: expire, close: false, update: {a: 1}}", None, "remove `close: false`"),
        ("{after: 1h, action: expire, min_notice: 1h}", None, "step before it"),
        ("{after: 1h, action: remind, times: 3}", None, "needs `every`"),
        ("{after: 1h, action: remind, every: 0s}", None, "longer than 0s"),
        ("{after: 1h, action: remind, message: '{{ payload.'}", None, "broken template"),
        ("{after: 1h, action: remind, message: '{{ age | nosuch }}'}", None, "broken template"),
        ("{after: 1h, action: remind, message: '{{ paylod.x }}'}", None, 'did you mean "payload"'),
        ("{after: 1h, action: remind, message: '{{ state }}'}", None, "name the field"),
        ("{after: 1d, action: remind}", "match: {}, calendar: c", "write hours"),
        ("{after: 1h, action: reject, answer: false}", "match: {type: breakpoint, node: n}", "use expire"),
        ("", "match: {type: breakpoint}", "must name the node"),
        ("", "match: {amount: 5}", "is not a field"),
        ("", "match: {payload.a: {gte: '50,000'}}", "needs a number"),
        ("", "match: {payload.a: {gtee: 5}}", 'did you mean "gte"'),
        ("", "match: {}, graph: h", "no graph named"),
        ("{after: 50%, action: remind}", None, "share of its policy's `target`"),
        ("", "match: {}, needs: 2", "add `assignee` and `choices`"),
        ("", "match: {}, needs: 0", "needs"),
        ("", "match: {}, tell: {when: closed, notify: nobody}", "(?s)opened.*no receiver named"),
        ("", "match: {}, choices: {approve: {answer: 1, ask: {a: {kind: text, max: 5}}}}", "only a number"),
        ("", "match: {}, choices: {approve: {answer: 1, ask: {a: {kind: number, max: '1,200'}}}}", "no separators"),
        ("", "match: {}, choices: {approve: {answer: 1, ask: {a: {kind: number, min: 2, max: 1}}}}", "less than"),
        ("", "match: {}, deadline_from: state.due", "there is none"),
    ],
)
def test_what_is_refused(faults, steps, more, message):
    assert re.search(message, "\n".join(faults(one_policy(steps, more or "match: {type: a}"))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected the keys"),
        ("database:\n\tdsn: x", "2: a tab"),
        ("policies: []\n---\npolicies: []", "second document"),
        ("database: {dsn: !!python/name:os.getcwd ''}", "tags are not supported"),
        ("policies: [] # 预算".encode("gbk"), "save it as UTF-8"),
        ("#" * (2 << 20), "1 MiB"),
        ("a: &a [*a]", "over the limit"),
        ("a: &a {<<: *a}", "nested too deeply"),
        ("[" * 5000, "nested too deeply|40 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_or_oversized_file(faults, content, message):
    assert any(part in "\n".join(faults(content)) for part in message.split("|"))


def test_no_error_quotes_a_secret(faults):
    content = """\
database: {dsn: "mysql://u:hunter2@h"}
receivers: {a: {webhook: "ftp://hunter2", secret: "whsec_"}, b: {url: hunter2}, c: {url: "x://", token: hunter2}}
policies: []
"""
    lines = [*faults(content), *faults('database: {dsn: "hunter2\npolicies: []')]
    assert (len(lines), "hunter2" in str(lines)) == (6, False)


def test_variables(read):
    content = "database: {dsn: 'host=${A} user=${B:-b} password=$${C}$x'}\nresume: {workers: '${N}'}\npolicies: []"
    config = read(content, A="${B}: [", B="", N="2").config
    assert (config.database.dsn.get_secret_value(), config.resume.workers) == ("host=${B}: [ user=b password=${C}$x", 2)


@pytest.mark.parametrize(
    ("earlier", "later", "hidden"),
    [
        ("{type: '*'}", "{node: n}", True),
        ("{type: 'pay*'}", "{type: [payment, payout], node: n}", True),
        ("{payload.a: {gte: 5}}", "{payload.a: {gt: 9}}", True),
        ("{payload.a: {gt: 9}}", "{payload.a: {gte: 9}}", False),
        ("{type: a, node: n}", "{type: a}", False),
        ("{type: '*'}", "{type: breakpoint, node: n}", False),
    ],
)
def test_a_hidden_policy_is_warned_of(read, earlier, later, hidden):
    warnings = read(f"{HEAD}policies:\n- {{name: a, match: {earlier}}}\n- {{name: b, match: {later}}}").warnings
    assert [':6: policies[1]: "a" matches all' in warning for warning in warnings] == [True] * hidden


@pytest.mark.parametrize(
    "text", ["90m", "1h30m", "1h 30m", "1.5h", "1.5H", "1 hour, 30 minutes", "PT1H30M", "5400 s", "１.５小时"]
)
def test_durations(text):
    assert (parse_duration(text), spell(parse_duration(text))) == (timedelta(minutes=90), "1h 30m")


@pytest.mark.parametrize(
    ("text", "message"),
    [(30, "no unit"), ("1M", "minutes or months"), ("P1M", "minutes or months"), ("99999w", "longer than the limit")]
    + [(text, "not a duration") for text in ("-1h", "1h30", "1,5h", "1h 1h", "1:30", "", "P", None, True, "1 month")],
)
def test_what_is_not_a_duration(text, message):
    with pytest.raises(ValueError, match=message):
        parse_duration(text)


@pytest.mark.parametrize("path", sorted((ROOT / "policies").glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid_and_fit_the_schema(path):
    assert load(path, offline=True).warnings == []
    content, schema = YAML(typ="safe").load(path), json.loads((ROOT / "policies/sweeper.schema.json").read_text())
    jsonschema.validate(content, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**content, "polcies": []}, schema)
