import os
import re
import subprocess
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from tests.services import COMPOSE, ROOT

FOLDER = ROOT / "mlflow"
SERVICES = COMPOSE["services"]
each_service = pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)


def test_the_folder_does_not_shadow_the_mlflow_package():
    assert list(FOLDER.rglob("__init__.py")) == []


@each_service
def test_images_are_pinned(service):
    image = service.get("image") or re.search(r"FROM (\S+)", (FOLDER / "Dockerfile").read_text())[1]
    assert re.fullmatch(r"[\w/]+:\d+(\.\d+)+(-[a-z]+)*", image)


def test_the_servers_packages_are_pinned_to_the_clients_major_version():
    pins = {
        pin.name: str(pin.specifier)
        for pin in map(Requirement, (FOLDER / "requirements.txt").read_text().split())
    }
    assert all(re.fullmatch(r"==[\d.]+", pin) for pin in pins.values())
    assert pins["mlflow"].startswith(f"=={version('mlflow').split('.')[0]}.")


@each_service
def test_services_have_health_checks_and_wait_for_them(service):
    assert service["healthcheck"]["test"][0] == "CMD"
    assert all(need == {"condition": "service_healthy"} for need in service.get("depends_on", {}).values())


def test_ports_are_on_loopback_by_default():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    defaults = [re.sub(r"\$\{\w+:-(.*?)\}", r"\1", port) for port in ports]
    assert sorted(defaults) == ["127.0.0.1:5000:5000", "127.0.0.1:8333:8333"]


def test_no_secret_has_a_default():
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if re.search("PASSWORD|SECRET", name)
    ]
    required = [re.fullmatch(r"\$\{(\w+):\?[^}]*\}", value) for value in secrets]
    assert all(required), secrets
    example = dict(re.findall(r"^(\w+)=(.*)", (FOLDER / ".env.example").read_text(), re.MULTILINE))
    assert example == {match[1]: "" for match in required}


def test_compose_gives_the_start_script_all_that_it_needs():
    needed = set(re.findall(r"\$\{(\w+):\?", (FOLDER / "start-server").read_text()))
    assert {"MLFLOW_AUTH_ADMIN_PASSWORD", "PGPASSWORD"} <= needed <= SERVICES["mlflow"]["environment"].keys()


def test_the_start_script_names_a_missing_setting():
    done = subprocess.run([FOLDER / "start-server"], env={"PATH": os.defpath}, capture_output=True, text=True)
    assert done.returncode != 0
    assert "PGHOST" in done.stderr
