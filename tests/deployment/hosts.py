"""Hosts in namespaces of their own, on one private network that has no route outside."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from search.common.environment import NO_TELEMETRY

NETWORK = "10.231.0"
# Its first process takes all the others along when it is killed.
UNSHARE = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]


class Host:
    """It has its own name, network, processes, home and Ray folder. It sees this machine's other files."""

    def __init__(self, name, number, folder):
        self.name, self.address, self.home = name, f"{NETWORK}.{number}", folder / name
        self.home.mkdir()
        # bash collects the processes that Ray leaves behind.
        self._holder = psutil.Popen([*UNSHARE, "bash", "-c", "sleep infinity & wait"])
        while not self._holder.children():
            time.sleep(0.02)
        self.pid = self._holder.children()[0].pid
        self.env = NO_TELEMETRY | {
            "HOME": str(self.home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.environ["PYTHONPATH"],
            "BERTOXIC_OFFLINE": "1",
        }

    def start(self, line, log=None):
        enter = ["nsenter", "--target", str(self.pid), "--net", "--uts", "--mount", "--pid"]
        # To a file, as the daemons that a command leaves would keep a pipe open.
        with (self.home / (log or "last.log")).open("w") as output:
            command = [*enter, "sh", "-ec", f"cd; {line}"]
            return subprocess.Popen(command, env=self.env, stdout=output, stderr=subprocess.STDOUT)

    def run(self, line, expect=0):
        status, output = self.start(line).wait(300), (self.home / "last.log").read_text()
        assert status == expect, output
        return output

    def process_names(self):
        found = psutil.Process(self.pid).children(recursive=True)
        return [each.as_dict(["name", "status"]) for each in found if each.is_running()]

    def close(self):
        self._holder.kill()
        self._holder.wait()


@contextmanager
def hosts(folder, *names):
    """The first has the switch."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces, as root has")
    with ExitStack() as stack:
        made = []
        for number, name in enumerate(names, start=1):
            made.append(host := Host(name, number, folder))
            stack.callback(host.close)
        (folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{h.address} {h.name}\n" for h in made)
        )
        switch, *others = made
        switch.run("ip link add eth0 type bridge")
        for host in others:
            link = f"ip link add to-{host.name} master eth0 up type veth peer name eth0 netns {host.pid}"
            subprocess.run(["nsenter", "--target", str(switch.pid), "--net", *link.split()], check=True)
        for host in made:
            host.run(
                f"echo {host.name} > /proc/sys/kernel/hostname; mount --bind {folder}/hosts /etc/hosts; "
                "mkdir -p /tmp/ray; mount -t tmpfs tmpfs /tmp/ray; ip link set lo up; "
                f"ip address add {host.address}/24 dev eth0; ip link set eth0 up"
            )
            assert [line.split()[0] for line in host.run("ip route").splitlines()] == [f"{NETWORK}.0/24"]
        yield made
