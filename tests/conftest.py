import os

import pytest

os.environ["NO_GCE_CHECK"] = "true"
pytest.register_assert_rewrite("tests.support")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
