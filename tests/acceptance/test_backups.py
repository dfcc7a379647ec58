"""The manual's backup commands, run while the service is at work."""

import shutil
import subprocess
from pathlib import Path

from tests.acceptance.test_surroundings import in_the_manual
from tests.releases.objects import figures_of
from tests.support.api import model, ok
from tests.support.servers import required, wait_until
from tests.support.tables import mixed_table
from tests.support.trials import proving_ground


def run(commands, deployment):
    path = f"{Path(required('pg_dump')).parent}:{deployment.env['PATH']}"
    subprocess.run(["bash", "-ec", commands], cwd=deployment.folder, env=deployment.env | {"PATH": path}, check=True)


def spread_search(gate):
    """A search that stops at the gate. The booster makes a repeat so slow that the search is spread."""
    search = {"grid": {"var_smoothing": [1e-9, 0.1, 10]}, "inner": "shared"}
    booster = model("GradientBoostingClassifier", n_estimators=150)
    return {"models": [model("Gated", gate=str(gate)) | {"tune": search}, booster], "cv": {"repeats": 1}}


def test_a_database_from_the_middle_of_a_search_and_files_from_after_its_end_give_the_same_result(
    postgres, redis, tmp_path
):
    *copy_database, copy_files = in_the_manual("sh", "# Back up, cluster").splitlines()
    gate = tmp_path / "gate"
    gate.mkdir()
    data_dir = tmp_path / "foldwise-data"
    with proving_ground(tmp_path, postgres=postgres, redis=redis, data_dir=data_dir) as ground:
        deployment = ground.deployment
        api = ground.api
        deleted_meanwhile = f"/v1/datasets/{api.upload(mixed_table(seed=1))['id']}"
        evaluation = ok(api.submit(ground.dataset, "y", **spread_search(gate)), 202)
        wait_until(lambda: list(gate.glob("held-*")), 300, what="a held fit")
        assert list(data_dir.glob("blobs/evaluations/*/search"))

        run("\n".join(copy_database), deployment)
        (gate / "open").touch()
        undisturbed = api.wait(evaluation)
        expected = figures_of(api, undisturbed)
        assert api.delete(deleted_meanwhile).status_code == 204
        run(copy_files, deployment)
        assert not list(tmp_path.glob("backup/blobs/evaluations/*/search"))

        for process in (deployment.server, *deployment.workers):
            process.kill()
        shutil.rmtree(data_dir)
        deployment.env["FOLDWISE_DATABASE_URL"] = postgres.new_database()
        run(in_the_manual("sh", "# Restore, cluster"), deployment)
        ground.ready()
        restored = api.wait(evaluation)

        assert restored["status"] == "succeeded", restored["error"]
        assert figures_of(api, restored) == expected
        assert '"stored_file_missing"' in api.get("/metrics").text
        assert api.get(f"{deleted_meanwhile}/data").status_code == 410
