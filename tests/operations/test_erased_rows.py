"""PostgreSQL keeps deleted rows in its files until they are rewritten."""

from sqlalchemy import func, select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.home import open_home
from polypdesk.core.library import erasure
from polypdesk.db.tables import Case
from tests.harness.clinic import Clinic, jpeg


def test_an_erasure_leaves_no_name_in_postgresqls_tables(new_settings, postgres_server):
    clinic = Clinic(open_home(new_settings("postgresql")))
    study, db = clinic.study(), clinic.home.db
    clinic.files(study, {f"{name}.jpg": jpeg(n) for n, name in enumerate(["quokka", "a", "bilby"])})
    codes = {case.name: case.code for case in clinic.all(select(Case))}

    def stored():
        with db.glance() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            path = connection.scalar(select(func.pg_relation_filepath("cases")))
        folder = (postgres_server.folder / "data" / path).parent
        return b"".join(file.read_bytes() for file in folder.iterdir())

    with db.glance() as connection:
        connection.exec_driver_sql("ANALYZE cases, frames")
    assert b"quokka" in stored()
    erasure.erase(clinic.home, OPERATOR, study, case=codes["quokka"])
    left = stored()
    assert (b"quokka" in left, b"bilby" in left) == (False, True)
    db.engine.dispose()
