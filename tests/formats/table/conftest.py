import polars as pl
import pytest

from streamod.sources.file.source import FileSettings
from tests.formats.table.test_roles import as_text


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def batches(request, tmp_path):
    def read_rows(rows, **options):
        path = tmp_path / f"data.{request.param}"
        if request.param == "parquet":
            columns = {key: [row[key] for row in rows] for key in rows[0]}
            pl.DataFrame(columns, strict=False).write_parquet(path)
        else:
            path.write_text(as_text(rows, request.param))
        return FileSettings(type="file", path=path, **options).open().read()

    return read_rows
