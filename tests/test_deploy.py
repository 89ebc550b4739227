import json
import math
import os
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from ruamel.yaml import YAML

from sweeper.policy.loading import load
from tests.servers import eventually, free_port, program
from tests.world import ROOT

DEPLOY = ROOT / "deploy"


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
        for name, value in {
            "$job": ".*",
            "$policy": ".*",
            "$type": ".*",
            "$__range": "1h",
            "$__interval": "1m",
        }.items():
            expression = expression.replace(name, value)
        try:
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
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
    assert any("Still serving" in line for line in demo.stdout)
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    queries = {panel["title"]: [target["expr"] for target in panel["targets"]] for panel in dashboard["panels"]}
    eventually(lambda: query(queries["Waiting"][0]) == [14])  # the demo's standing backlog, counted once
    eventually(lambda: 0.2 < query(queries["Answered within SLA"][0])[0] < 0.3)  # one of the story's four
    assert [title for title, expressions in queries.items() if not all(map(query, expressions))] == []

    children = psutil.Process(demo.pid).children(recursive=True)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    assert [child for child in children if child.is_running() and child.status() != "zombie"] == []
