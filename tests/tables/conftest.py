from itertools import count

import openpyxl
import pytest


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save text, bytes or a workbook under a name with no extension, as an upload arrives."""
    folder, numbers = tmp_path_factory.mktemp("tables"), count()

    def save(content, encoding="utf-8"):
        path = folder / f"upload{next(numbers)}"
        if isinstance(content, openpyxl.Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save
