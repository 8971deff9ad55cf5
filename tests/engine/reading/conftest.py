import csv
import io

import pytest

from coverlens.engine.core.spec import DataSpec
from coverlens.engine.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Reads texts, bytes or paths as files, with spec keys and `read_table` options as keywords."""

    def read_files(*contents, numbers=(), keep=(), sample_rows=None, **settings):
        paths = []
        for name, content in zip(("train.csv", "test.csv"), contents, strict=False):
            if isinstance(content, str | bytes):
                (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
                content = tmp_path / name
            paths.append(content)
        source = DataSpec.parse({"data": "", **settings})
        return read_table(paths, source, numbers=numbers, keep=keep, sample_rows=sample_rows)

    return read_files


@pytest.fixture
def column(read):
    """Reads cells as one column of a tab-separated file, and gives its kind, its values and the notes."""

    def read_column(cells, name="value", **options):
        text = io.StringIO()
        csv.writer(text, delimiter="\t").writerows([["side", name], *(["left", cell] for cell in cells)])
        table = read(text.getvalue(), keep=["side", *options.pop("keep", ())], **options).table
        return table.kinds[name], table.columns[name].to_list(), " ".join(table.notes)

    return read_column


@pytest.fixture
def values():
    return lambda result: {name: cells.to_list() for name, cells in result.table.columns.items()}
