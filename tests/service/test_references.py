"""A table is copied from a bucket only where the operator allows it. The client takes open files and folders too."""

import io
import json
from contextlib import closing

import pandas as pd
import pytest
from pyarrow import fs
from pydantic import ValidationError

from foldwise.cli.main import main
from foldwise.core.reading.cells.limits import ReadLimits
from foldwise.datasets.references import Reference, allowed_reference, copy
from foldwise.infra.bucket_paths import BucketPath
from foldwise.infra.settings import Settings
from foldwise_client import Client
from foldwise_client.errors import FoldwiseError, Forbidden
from tests.support.api import ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import Seaweed, required, wait_until

TABLE = pd.DataFrame({"x": range(30), "y": [1.5, 2.5, 4.0] * 10, "year": [2024] * 15 + [2025] * 15})
SETTINGS = Settings(
    storage_url="s3://lake/shared/foldwise?endpoint_override=127.0.0.1:1&region=own",
    sources={"churn": ["s3://lake/churn", "s3://lake/churn/eu/?region=eu", "s3://lake/shared/"], "all": ["s3://lake"]},
)


@pytest.mark.parametrize(
    ("project", "source", "code"),
    [
        ("other", "s3://lake/churn/a.csv", "source_not_allowed"),
        ("churn", "s3://lake/churn-raw/a.csv", "source_not_allowed"),
        ("churn", "s3://lake/", "source_not_allowed"),
        ("churn", "s3://lakes/churn/a.csv", "source_not_allowed"),
        ("churn", "s3://lake/shared/foldwise/datasets/ds_1/table.parquet", "source_not_allowed"),
        ("churn", "s3://lake/shared/", "source_not_allowed"),
        ("all", "s3://lake", "source_not_allowed"),
        ("churn", "s3://lake/shared//foldwise/a", "invalid_source"),
        ("churn", "s3://lake/churn/../secret.csv", "invalid_source"),
        ("churn", "s3://lake/churn/%2e%2E%2fsecret.csv", "invalid_source"),
        ("churn", "s3://lake/churn/..\\secret.csv", "invalid_source"),
        ("churn", "s3://key:secret@lake/churn/a.csv", "invalid_source"),
        ("churn", "s3://lake?region=other", "invalid_source"),
        ("churn", "file:///table.csv", "invalid_source"),
        ("churn", "", "invalid_source"),
    ],
)
def test_a_source_outside_the_projects_prefixes_or_in_the_services_storage_is_refused(project, source, code):
    with pytest.raises(FoldwiseError) as refusal:
        allowed_reference(SETTINGS, project, source)

    assert refusal.value.code == code


def test_only_the_operator_says_how_a_bucket_is_reached():
    odd_key = allowed_reference(SETTINGS, "churn", "s3://lake/churn/a?region=other")

    assert odd_key.place.path == "lake/churn/a?region=other"
    assert odd_key.options == "endpoint_override=127.0.0.1:1&region=own"
    assert allowed_reference(SETTINGS, "churn", "s3://lake/churn/eu/a.csv").options == "region=eu"


def test_a_setting_that_is_no_bucket_path_is_refused_at_the_start():
    with pytest.raises(ValidationError, match="not written as s3://bucket/key"):
        Settings(sources={"churn": ["/data/churn"]})


def test_no_source_is_allowed_by_default():
    with pytest.raises(Forbidden) as refusal:
        allowed_reference(Settings(), "default", "s3://lake/churn/a.csv")

    assert "FOLDWISE_SOURCES" in refusal.value.remedy


def test_the_client_takes_open_files_and_a_folder_of_parts(embedded, tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    TABLE.to_parquet(tmp_path / "parts", partition_cols=["year"], index=False)

    with (tmp_path / "table.csv").open("rb") as file, Client(embedded.url) as client:
        datasets = [
            client.upload(table) for table in (file, io.StringIO(TABLE.to_csv(index=False)), tmp_path / "parts")
        ]
        with pytest.raises(FoldwiseError, match="nothing left to read"):
            client.upload(file)

        assert [dataset.name for dataset in datasets] == ["table.csv", "table", "parts"]
        for dataset in datasets:
            assert client.data(dataset).drop(columns="row").to_numpy().tolist() == TABLE.to_numpy().tolist()


@pytest.mark.full
def test_objects_and_folders_are_copied_from_a_real_bucket(monkeypatch, tmp_path, capsys):
    required("weed")
    with closing(Seaweed()) as s3:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.access_key)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret_key)
        endpoint = f"127.0.0.1:{s3.start().port}"
        files = fs.S3FileSystem(
            endpoint_override=endpoint, scheme="http", region="us-east-1", allow_bucket_creation=True
        )
        wait_until(lambda: files.create_dir("lake") is None, ignoring=[OSError])

        objects = {"a b?.csv.gz": TABLE.to_csv(index=False).encode(), "parts/_SUCCESS": b"", "large": b"1\n" * 60_000}
        for key, content in objects.items():
            with files.open_output_stream(f"lake/churn/{key}") as stream:
                stream.write(content)
        TABLE.to_parquet("lake/churn/parts", filesystem=files, partition_cols=["year"], index=False)

        options = f"endpoint_override={endpoint}&scheme=http&region=us-east-1"
        settings = {"storage_url": f"s3://lake/foldwise?{options}", "sources": json.dumps({"default": ["s3://lake/"]})}
        # The service gets processes of its own, since this process's helpers may have started without the credentials.
        with (
            Deployment(tmp_path, slots=1, max_upload_bytes=100_000, **settings) as service,
            Client(service.url) as client,
        ):
            datasets = [client.upload(f"s3://lake/churn/{key}") for key in ("a b?.csv.gz", "parts/", "parts")]
            assert [dataset.name for dataset in datasets] == ["a b?.csv.gz", "parts", "parts"]
            for dataset in datasets:
                assert client.data(dataset).drop(columns="row").to_numpy().tolist() == TABLE.to_numpy().tolist()

            flags = f"--target y --task regression --model Ridge --repeats 1 --url {service.url}"
            assert main(["evaluate", "s3://lake/churn/parts/", *flags.split()]) == 0
            assert "Ridge scores rmse" in capsys.readouterr().out

            check_retries_and_refusals(service.api, own_file=f"foldwise/datasets/{datasets[0].id}/table.parquet")

        def code_of_copying():
            reference = Reference(BucketPath.parse("s3://lake/churn/large"), options)
            with pytest.raises(FoldwiseError) as refusal:
                copy(reference, tmp_path / "copy", ReadLimits(max_bytes=10**6, max_columns=9))
            assert endpoint not in refusal.value.message
            return refusal.value.code

        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
        assert code_of_copying() == "source_denied"
        s3.kill()
        assert code_of_copying() == "source_unavailable"


def check_retries_and_refusals(api, own_file):
    def post(key, **options):
        return api.post("/v1/datasets", params={"source": f"s3://lake/{key}"}, **options)

    first, retry = (ok(post("churn/parts", headers={"Idempotency-Key": "once"}), 201) for _ in range(2))
    assert first["id"] == retry["id"]
    assert ok(post("churn/parts", headers={"Prefer": "respond-async"}), 202, 201)["name"] == "parts"

    assert refused(post(own_file), 403)["code"] == "source_not_allowed"
    assert refused(post("churn/part"))["code"] == "source_not_found"
    assert refused(post("churn/parts", content=b"x\n1\n"))["code"] == "conflicting_fields"
    assert refused(post("churn/large"), 413)["code"] == "dataset_too_large"
