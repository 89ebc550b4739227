"""docs/servers.md, followed as it is written, but on free ports and with the clock moved in place of waiting."""

import email
import email.policy
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from langgraph_sdk.client import SyncLangGraphClient

from tests.notify.services import MailServer
from tests.served.servers import AGENT_SERVER, programs, running, write_project
from tests.servers import eventually, free_port
from tests.test_manual import blocks
from tests.world import World


@pytest.mark.slow
def test_the_how_to_leads_from_a_list_to_a_reminder_a_click_and_a_timeout(empty_dsn, tmp_path):
    (agent, guarding), (settings,) = blocks("python", "servers.md"), blocks("yaml", "servers.md")
    look, start = blocks("sh", "servers.md")
    (project := tmp_path / "project").mkdir()
    write_project(project, {"purchase": "graph"}, agent)
    lacks_daemon = subprocess.run([programs(AGENT_SERVER) / "python", "-c", "import apprise"], capture_output=True)
    assert lacks_daemon.returncode
    shared = {"LEDGER_URL": empty_dsn, "SWEEPER_SECRET": "s" * 32}
    with World(empty_dsn, tmp_path) as world, MailServer() as mail, running(AGENT_SERVER, project, shared, True) as url:
        browser = world.enter_context(
            httpx.Client(base_url=url, trust_env=False, timeout=60, headers={"connection": "close"})
        )
        sdk, page = SyncLangGraphClient(browser), str(free_port())
        own = {
            "LINK_SECRET": "l" * 32,
            "MAIL_URL": mail.address(),
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        }
        options = {"cwd": tmp_path, "env": os.environ | shared | own}

        def here(text):
            return text.replace("http://127.0.0.1:2024", url).replace("9464", page)

        def run(script):
            done = subprocess.run(["sh", "-ec", here(script)], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        clicked, ignored = threads = [sdk.threads.create()["thread_id"] for _ in range(2)]
        for amount, thread in zip((120, 340), threads, strict=True):
            sdk.runs.wait(thread, "purchase", input={"amount": amount})
        assert run(look).count("payment_approval") == 2

        (project / "agent.py").write_text(agent + guarding)
        (tmp_path / "sweeper.yaml").write_text(here(settings))
        migrate, doctor, sweep = start.splitlines()
        run(migrate)
        eventually(lambda: world.ledger.threads.status().guards)  # the server has loaded the file again
        run(doctor)
        daemon = world.enter_context(subprocess.Popen(["sh", "-c", f"exec {sweep}"], **options))
        world.callback(daemon.terminate)

        eventually(lambda: len(mail.inbox) == 2)
        mails = (email.message_from_bytes(one.content, policy=email.policy.default) for one in mail.inbox)
        (text,) = [
            text for one in mails if "120" in (text := one.get_body(["plain"]).get_content()) and clicked in text
        ]
        link = re.search(rf"http://127.0.0.1:{page}/\S+", text)[0]
        assert browser.post(link, data={"choice": "approve"}).is_success
        eventually(lambda: "answer done" in world.story(clicked))
        world.move_clock("2m")
        eventually(lambda: "reject done" in world.story(ignored))
        eventually(lambda: [sdk.threads.get(thread)["status"] for thread in threads] == ["idle", "idle"])
        assert [sdk.threads.get(thread)["values"].get("paid") for thread in threads] == [True, None]
        daemon.terminate()
        daemon.wait()
