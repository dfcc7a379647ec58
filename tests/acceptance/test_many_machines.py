"""Workers that share no disk, with their files on an S3-compatible server."""

from contextlib import closing

import pytest
from pyarrow import fs

from foldwise.infra.blobs import Bucket, MissingFile
from tests.support import misbehaving
from tests.support.api import refused
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver
from tests.support.servers import Seaweed, required, wait_until
from tests.support.trials import Ground


@pytest.fixture
def s3(monkeypatch):
    required("weed")
    with closing(Seaweed()) as server:
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", server.access_key)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", server.secret_key)
        yield server.start()


def test_workers_with_their_own_disks_share_a_job_through_s3_and_deleting_empties_it(s3, postgres, redis, tmp_path):
    endpoint = f"127.0.0.1:{s3.port}"
    files = fs.S3FileSystem(endpoint_override=endpoint, scheme="http", region="us-east-1", allow_bucket_creation=True)
    wait_until(lambda: files.create_dir("bucket") is None, ignoring=[OSError])
    settings = {"storage_url": f"s3://bucket/foldwise?endpoint_override={endpoint}&scheme=http&region=us-east-1"}
    settings |= {"webhook_allow": "127.0.0.1", "env": misbehaving.install(tmp_path)}
    deployment = Deployment(tmp_path, postgres=postgres, redis=redis, workers=3, slots=1, **settings)
    for number, (worker, duty) in enumerate(zip(deployment.workers, ["fits", "fits", "deliveries"], strict=True)):
        worker.command += ["--data-dir", str(tmp_path / f"machine-{number}"), "--only", duty]

    def stored():
        return [one.path for one in files.get_file_info(fs.FileSelector("bucket", recursive=True)) if one.is_file]

    with Receiver() as receiver, deployment:
        ground, api = Ground(deployment, receiver), deployment.api
        trial = ground.midway(repeats=20, holders=2)
        finished = trial.assert_undisturbed()

        assert len(api.frame(finished, "predictions")) == 20 * 120
        assert f"bucket/foldwise/datasets/{ground.dataset['id']}/table.parquet" in stored()
        assert deployment.stored_files() == [] and not list(tmp_path.glob("machine-*/**/*.*"))
        assert ["Delivery attempted" in one.log.read_text() for one in deployment.workers][:2] == [False, False]

        assert (
            api.delete(trial.path).status_code == api.delete(f"/v1/datasets/{ground.dataset['id']}").status_code == 204
        )
        assert stored() == []
        assert deployment.workers[2].stop() == 0

        bucket, writes = Bucket(settings["storage_url"]), []
        bucket.write = lambda *given: writes.append(Bucket.write(bucket, *given))
        for _ in range(3):
            bucket.check()
        assert len(writes) == 1
        with pytest.raises(MissingFile):
            bucket.open("datasets/none/table.parquet")

        s3.kill()
        assert "storage" in refused(api.get("/readyz"), 503)["detail"]
