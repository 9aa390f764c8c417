"""`fissure submit` against the Slurm that `make test-slurm` starts."""

import json
import os
import re
import subprocess
import time

import pytest

pytestmark = pytest.mark.skipif(
    "FISSURE_TEST_SLURM" not in os.environ, reason="needs the Slurm of `make test-slurm`"
)


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, slurm("squeue")
        time.sleep(0.2)


def summary(folder):
    path = folder / "summary.json"
    return json.loads(path.read_text()) if path.exists() else {"cases": 0}


def states(job):
    return re.findall(r"JobState=(\w+)", slurm("scontrol", "show", "job", job))


def test_shards_that_find_bugs_complete_and_are_merged(fissure, tmp_path):
    out = tmp_path / "it's 100% $HOME"
    options = ["--cases=600", "--seed=1", "--device=sim", "--plant=inplace-dense-strides"]
    result = fissure("submit", "--shards=3", "--wait", "--out", out, *options, status=1)
    shards, merge = re.findall(r"job (\d+)", result.stdout)
    assert states(shards) + states(merge) == ["COMPLETED"] * 4
    assert summary(out)["cases"] == 600
    assert (out / summary(out)["findings"][0]["dir"] / "repro.cpp").exists()


def test_a_requeued_shard_resumes(fissure, tmp_path):
    result = fissure("submit", "--shards=1", "--time=10s", "--device=sim", "--out", tmp_path)
    shards, merge = re.findall(r"job (\d+)", result.stdout)
    shard = tmp_path / "shards" / "0"
    wait_for(lambda: summary(shard)["cases"] > 0)
    slurm("scontrol", "requeue", f"{shards}_0")
    wait_for(lambda: states(shards) == ["PENDING"])
    before = summary(shard)
    assert (shard / "report.html").exists()
    slurm("scontrol", "update", f"JobId={shards}_0", "StartTime=now")

    wait_for(lambda: states(merge) == ["COMPLETED"])
    assert "Resuming" in (tmp_path / "logs" / "shard-0.log").read_text()
    assert summary(tmp_path)["cases"] > before["cases"]
    assert len(summary(tmp_path)["runs"]) == 1


def test_a_shard_asks_for_its_time_and_fails_the_merge_if_it_is_cut_short(fissure, tmp_path):
    result = fissure("submit", "--shards=1", "--time=8h", "--device=sim", "--out", tmp_path)
    shards, merge = re.findall(r"job (\d+)", result.stdout)
    assert "TimeLimit=08:05:00" in slurm("scontrol", "show", "job", shards)
    wait_for(lambda: summary(tmp_path / "shards" / "0")["cases"] > 0)
    slurm("scancel", shards)
    wait_for(lambda: states(merge) == ["FAILED"])
    assert "stopped before its end" in summary(tmp_path)["doubts"][0]


def test_more_time_than_the_partition_has_is_refused(fissure, tmp_path):
    slurm("scontrol", "create", "PartitionName=short", "Nodes=ALL", "MaxTime=60")
    words = ["submit", "--shards=1", "--time=8h", "--sbatch=--partition=short", "--out", tmp_path]
    assert "time limit" in fissure(*words, status=2).stderr


def test_a_shard_with_a_gpu_does_not_fall_back_to_the_simulator(fissure, tmp_path):
    words = ["submit", "--shards=1", "--cases=5", "--gpus=1", "--sbatch=--gres=none", "--wait"]
    fissure(*words, "--out", tmp_path, status=2)
    assert "needs a GPU" in (tmp_path / "logs" / "shard-0.log").read_text()


def test_a_refusal_of_sbatch_is_passed_on(fissure, tmp_path):
    words = ["submit", "--shards=1", "--sbatch=--partition=none", "--out", tmp_path]
    assert "invalid partition" in fissure(*words, status=2).stderr.lower()


def test_a_failed_shard_fails_the_merge_though_an_earlier_record_is_there(fissure, tmp_path):
    words = ["submit", "--shards=2", "--at-once=1", "--cases=20", "--device=sim", "--wait"]
    fissure(*words, "--out", tmp_path)
    assert "merge.log" in fissure(*words, "--max-ops=3", "--out", tmp_path, status=2).stderr
    assert "Shard 1 failed" in (tmp_path / "logs" / "merge.log").read_text()
    assert summary(tmp_path)["cases"] == 20
    assert "has --shards 2" in fissure("submit", "--shards=3", "--out", tmp_path, status=2).stderr


def test_the_merge_has_options_of_its_own_and_always_waits_for_the_shards(fissure, tmp_path):
    earlier = slurm("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true").strip()
    options = [f"--sbatch=--dependency=afterany:{earlier}", "--sbatch=--comment=both"]
    words = ["submit", "--shards=1", "--out", tmp_path, *options]
    result = fissure(*words, "--merge-sbatch=--comment=own")
    shards, merge = re.findall(r"job (\d+)", result.stdout)
    shown = [slurm("scontrol", "show", "job", job) for job in (shards, merge)]
    slurm("scancel", merge, shards, earlier)
    assert f"afterany:{earlier}" in shown[0] and "Comment=both" in shown[0]
    assert f"afterany:{shards}" in shown[1] and "Comment=own" in shown[1]
    assert "--at-once" in fissure(*words, "--sbatch=--array=0-3%2", status=2).stderr
