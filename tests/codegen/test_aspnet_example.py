"""The ASP.NET example, from training to an answer over HTTP."""

import http.client
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bridge.dotnet import locate

EXAMPLE = Path(__file__).parents[2] / "examples" / "aspnet"
CUSTOMERS = [{"age": 23.5, "city": "Oslo"}, {"age": 71, "city": "Tromsø"}, {"age": 40, "city": "Bergen"}]

pytestmark = pytest.mark.slow(suite="generated")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def post(port, customer, status=200):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/churn", json.dumps(customer), {"Content-Type": "application/json"})
    with connection.getresponse() as response:
        assert response.status == status
        return json.load(response)


def test_the_app_answers_as_scikit_learn_does_and_the_generated_tests_pass(tmp_path):
    home = shutil.copytree(
        EXAMPLE, tmp_path / "app", ignore=shutil.ignore_patterns("bin", "obj", "generated")
    )
    sdk = shutil.which("dotnet", path=locate.dotnet_root())
    run(sys.executable, "train.py", cwd=home)
    assert "Passed!" in run(sdk, "test", "-m:1", cwd=home / "generated" / "Churn.Tests")
    run(sdk, "build", "Api", "-m:1", "-o", "out", cwd=home)

    command = [shutil.which("Api", path=home / "out"), "--urls", "http://127.0.0.1:0"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"listening on: http://127\.0\.0\.1:(\d+)", line) for line in server.stdout)
            port = int(next(filter(None, ports))[1])
            answers = [post(port, customer) for customer in CUSTOMERS]
            refusal = post(port, {"age": 40, "city": "Paris"}, 400)
        finally:
            server.kill()

    assert refusal["detail"].startswith('City of row 0 is "Paris", but the model takes only')
    model, _ = runpy.run_path(EXAMPLE / "train.py")["train"]()
    frame = pd.DataFrame(CUSTOMERS)
    assert [answer["label"] for answer in answers] == model.predict(frame).tolist()
    for answer, expected in zip(answers, model.predict_proba(frame), strict=True):
        assert answer["probabilities"] == pytest.approx(expected, rel=1e-4)
