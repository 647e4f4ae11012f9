import gzip
import json
import os
import sys

import boto3

from tests.support import check_reports, command, events, json_lines, recount

from .services import HOST, Processes, free_port


class Store(Processes):
    def start(self):
        self.port = free_port()
        self.spawn(
            "s3", [sys.executable, "-m", "moto.server", "-H", HOST, "-p", self.port], self.port
        )


def test_input_output_and_saves_on_s3(tmp_path):
    rows = events(1, 2000)
    with Store(tmp_path) as store:
        url, keys = (
            f"http://{HOST}:{store.port}",
            {"aws_access_key_id": "a", "aws_secret_access_key": "b"},
        )
        client = boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys)
        client.create_bucket(Bucket="bucket")
        for name, body in {
            "in/a.jsonl": json_lines(rows[:1000]).encode(),
            "in/deeper/b.jsonl.gz": gzip.compress(json_lines(rows[1000:]).encode()),
            "in/_SUCCESS": b"not rows",
        }.items():
            client.put_object(Bucket="bucket", Key=name, Body=body)
        flags = [f"--s3_endpoint_url={url}", "--s3_access_key_id=a", "--s3_secret_access_key=b"]
        environment = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true"}
        job = ["--key=key", "--time=time", "--window=1m", "--save=s3://bucket/saved"]
        for arguments, window in [
            (["top", "s3://bucket/in", *job], 60),
            (["rollup", "s3://bucket/saved"], None),
        ]:
            done = command(*arguments, "--output=s3://bucket/top.jsonl", *flags, env=environment)
            assert done.returncode == 0, done.stderr
            lines = client.get_object(Bucket="bucket", Key="top.jsonl")["Body"].read().splitlines()
            check_reports(
                list(map(json.loads, lines)), recount(rows, window=window), exact=True, n=10
            )
        names = [it["Key"] for it in client.list_objects(Bucket="bucket")["Contents"]]
        assert not [name for name in names if "/." in f"/{name}"]
