import json
import math
import os
import re
import signal
import subprocess
import sys
from itertools import takewhile

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from sweeper.config.loading import load
from tests.servers import eventually, free_port, program
from tests.world import ROOT, metric

DEPLOY = ROOT / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
PANELS = DASHBOARD["panels"]


def test_the_alert_rules():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yaml"]):
        subprocess.run([program("promtool"), *arguments], cwd=DEPLOY / "prometheus", check=True)
    rules, tested = ((DEPLOY / "prometheus" / name).read_text() for name in ("alerts.yaml", "alerts.test.yaml"))
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tested))


def test_the_compose_files_configuration_and_mounts():
    services = YAML(typ="safe").load(DEPLOY / "compose.yaml")["services"]
    mounted = [volume.split(":")[0] for service in services.values() for volume in service.get("volumes", [])]
    assert all((DEPLOY / path).exists() for path in mounted)
    assert load(DEPLOY / "sweeper.yaml", services["sweeper"]["environment"]).warnings == []


def test_the_sidecar_never_makes_the_pod_unready_and_has_time_to_finish(tmp_path):
    config_map, deployment = YAML(typ="safe").load_all(DEPLOY / "kubernetes.yaml")
    (tmp_path / "sweeper.yaml").write_text(config_map["data"]["sweeper.yaml"])
    config = load(
        tmp_path / "sweeper.yaml", {"DATABASE_URL": "host=h", "PAGE_TOKEN": "t", "SLACK_URL": "slack://x"}
    ).config
    pod = deployment["spec"]["template"]["spec"]
    assert [key for key in pod["containers"][1] if key.endswith("Probe")] == ["livenessProbe"]
    assert pod["terminationGracePeriodSeconds"] > config.resume.timeout.total_seconds()


@pytest.fixture
def started():
    processes = []
    yield lambda *command, **options: processes.append(subprocess.Popen(command, **options)) or processes[-1]
    for process in processes:
        process.terminate()
        process.wait()


def filled_in(expression, interval):
    variables = {"$job": ".*", "$policy": ".*", "$type": ".*", "$__range": "1h", "$__interval": interval}
    return re.sub(r"\$\w+", lambda name: variables[name[0]], expression)


def check_panels_at_a_scrape_each_minute(metrics, folder):
    """Gauges stay as they are in `metrics`, and counters grow by as much each minute.

    Zoomed in, Grafana's `$__interval` is a panel's own least interval, or else 15 seconds.
    """
    series = []
    for family in text_string_to_metric_families(metrics):
        for name, labels, value, *_ in family.samples:
            selector = ",".join(f"{key}={json.dumps(text)}" for key, text in {**labels, "job": "s"}.items())
            values = f"{value:f}x90" if family.type == "gauge" else f"0+{value:f}x90"
            series.append({"series": f"{name}{{{selector}}}", "values": values})
    queries = [filled_in(t["expr"], panel.get("interval", "15s")) for panel in PANELS for t in panel["targets"]]
    cases = [
        {"expr": f"group(({query}) > -Inf)", "eval_time": "80m30s", "exp_samples": [{"labels": "{}", "value": 1}]}
        for query in queries
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (folder / "panels.yaml").write_text(json.dumps({"tests": [test]}))
    subprocess.run([program("promtool"), "test", "rules", "panels.yaml"], cwd=folder, check=True)


@pytest.mark.slow
def test_every_panel_has_data_from_the_demo_scraped_as_two_replicas(tmp_path, started):
    target, address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    replicas = [{"targets": [target], "labels": {"instance": name}} for name in "ab"]
    settings = {
        "global": {"scrape_interval": "250ms"},
        "scrape_configs": [{"job_name": "s", "static_configs": replicas}],
    }
    (tmp_path / "p.yml").write_text(json.dumps(settings))
    started(
        program("prometheus"),
        "--config.file=p.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
    )

    def query(expression):
        expression = filled_in(expression, "1m")
        try:
            reply = httpx.get(
                f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False, timeout=60
            )
        except httpx.TransportError:
            return []
        series = reply.json()["data"]["result"] if reply.status_code != 503 else []
        return [value for one in series if not math.isnan(value := float(one["value"][1]))]

    eventually(lambda: query("up"))
    demo = started(
        sys.executable,
        "-m",
        "sweeper",
        "demo",
        "--listen",
        target,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
    )
    story = [" ".join(line.split()) for line in takewhile(lambda line: "Your turn" not in line, demo.stdout)]
    for event in ("transfer-3 remind sent", "transfer-3 approved paid 5600", "transfer-2 reject done"):
        assert any(event in line for line in story), event
    link = next(demo.stdout).strip()
    assert httpx.post(link, data={"choice": "approve"}, trust_env=False, timeout=60).status_code == 200
    assert any("the graph took your answer: paid 250000" in line for line in demo.stdout)
    queries = {panel["title"]: [target["expr"] for target in panel["targets"]] for panel in PANELS}
    eventually(lambda: query(queries["Waiting"][0]) == [14])  # the demo's standing backlog, counted once

    def attainment():
        text = httpx.get(f"http://{target}/metrics", trust_env=False, timeout=60).text
        met, ended = (
            metric(text, "sweeper_ended_total", policy="transfers", **own) for own in ({"outcome": "met"}, {})
        )
        return met / ended

    eventually(lambda: any(0 < attainment() == pytest.approx(n, abs=0.08) for n in query(queries["Attainment"][0])))
    assert [title for title, expressions in queries.items() if not all(map(query, expressions))] == []
    check_panels_at_a_scrape_each_minute(
        httpx.get(f"http://{target}/metrics", trust_env=False, timeout=60).text, tmp_path
    )

    children = psutil.Process(demo.pid).children(recursive=True)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    assert [child for child in children if child.is_running() and child.status() != "zombie"] == []


GRAFANA_TYPES = """
import type { Dashboard, Panel } from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as series
  from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

// In JSON an enum is its value, and Grafana fills in the options that are left out.
type Saved<T> = unknown extends T ? T : T extends string ? `${T}` : T extends (infer Item)[] ? Saved<Item>[]
  : T extends object ? { [Key in keyof T]?: Saved<T[Key]> } : T;
type PanelOf<Options, Custom> = Saved<Omit<Panel, "options" | "fieldConfig">> & {
  options: Saved<Options>;
  fieldConfig: Omit<FieldConfig, "defaults"> & { defaults: Omit<Defaults, "custom"> & { custom?: Saved<Custom> } };
};
type FieldConfig = Saved<NonNullable<Panel["fieldConfig"]>>;
type Defaults = NonNullable<FieldConfig["defaults"]>;
type stat = PanelOf<stat.Options, never>;
type timeseries = PanelOf<series.Options, series.FieldConfig>;
"""


@pytest.mark.slow
def test_the_dashboard_fits_grafanas_published_types(tmp_path):
    packages = ["@grafana/schema@13.2.3", "typescript@5.9.3"]
    subprocess.run([program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", *packages], check=True)

    def errors(dashboard):
        lines = [f"const dashboard: Saved<Dashboard> = {json.dumps(dashboard)};"]
        lines += [f"const panel{panel['id']}: {panel['type']} = {json.dumps(panel)};" for panel in dashboard["panels"]]
        (tmp_path / "check.ts").write_text(GRAFANA_TYPES + "\n".join(lines))
        options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "--target", "es2022", "check.ts"]
        return subprocess.run(["node_modules/.bin/tsc", *options], cwd=tmp_path, capture_output=True, text=True).stdout

    assert errors(DASHBOARD) == ""
    wrong = errors({**DASHBOARD, "refesh": "1m", "panels": [{**PANELS[0], "options": {"colorMode": "bakground"}}]})
    assert ("refesh" in wrong, "bakground" in wrong) == (True, True)
