"""The cases that run on a synthetic census. Each gives a `Result`."""

import shutil
import subprocess
import sys
from functools import cached_property, partial
from pathlib import Path

from benchmarks.measure import folder_mb, measure, typical
from benchmarks.results import Result, at_most, faster

_REFERENCES = [sys.executable, Path(__file__).with_name("references.py")]
_ACROSS_3 = ("PERSONA", "--by", "XPROV,TIPO,AGUA")
_RISK = ("PERSONA", "--by", "SEXO,EDAD,EDUCACION")
_SHAPED = ("PERSONA", "--by", "XDPTO,EDAD", "--cut", "EDAD=15,65", "--across", "SEXO")
_ONE_PROVINCE = ("--entities", "PERSONA", "--areas", "02")
_SQL = "SELECT SEXO, avg(EDAD), count(*) FROM PERSONA GROUP BY SEXO"
_SQL_JOIN = "SELECT AGUA, SEXO, count(*) FROM PERSONA JOIN HOGAR USING (hogar_key) GROUP BY ALL"
_SQL_ROLL_UP = (
    "SELECT children, count(*) FROM (SELECT count(*) FILTER (EDAD < 15) AS children "
    "FROM VIVIENDA LEFT JOIN PERSONA USING (vivienda_key) GROUP BY vivienda_key) GROUP BY ALL"
)
_FOUR_COLUMNS = "to_pandas('PERSONA', ['SEXO', 'EDAD', 'HOGAR.AGUA', 'VIVIENDA.TIPO'], labels=True)"
_ONE_RADIO = "to_pandas('PERSONA', areas=['061471101'])"


class Census:
    """`ours` and `baseline` are checkouts. The baseline and the peer may be None."""

    def __init__(self, ours, baseline, peer, scale):
        self.ours, self.baseline = ours, baseline
        self._peer, self._is_national = peer, scale >= 1

    def cases(self):
        ours, database = self.ours, self.ours.database
        return {
            "run default": lambda: self.beside_peer(ours.extraction(), 5, ours.run()),
            "run again": partial(self.again, None),
            "run department": lambda: self.beside_peer(ours.extraction(self.by_department), 5),
            "run cpu": self.department_cpu,
            "radio run": self.radio,
            "radio again": partial(self.again, "RADIO", 0.1),
            "csv database": lambda: self.beside_peer(ours.export(database, "csv"), 3),
            "table database": lambda: self.table(database, 5 if self._is_national else 3),
            "table run": lambda: self.table(ours.run(), 3),
            "sql join": partial(self.sql, _SQL_JOIN),
            "sql roll-up": partial(self.sql, _SQL_ROLL_UP),
            "risk run": self.gain(3, lambda c, by: c.command("risk", c.run(by), *_RISK)),
            "diff itself": self.gain(3, lambda c, by: c.command("diff", c.run(by), c.run(by))),
            "quality": self.gain(2, lambda c, by: c.quality(by)),
            "dta": self.gain(8, partial(self.statistical, "dta")),
            "sav": self.gain(8, partial(self.statistical, "sav")),
        } | {f"more {name}": case for name, case in self._more().items()}

    def _more(self):
        """Those that take long to compare, or have no target."""
        ours, database = self.ours, self.ours.database

        def alone(take):
            return lambda: Result(take())

        def on_run(name, *arguments, by=None):
            return alone(lambda: ours.command(name, ours.run(by), *arguments))

        def diff(other):
            return self.gain(3, lambda c, by: c.command("diff", c.run(by), c.run(other)))

        def read(call):
            return self.gain(None, lambda c, by: c.python("open_run", c.run(by), call))

        many = ("extract-many", database, "--output-root", ours.output)
        return {
            "extract-many": lambda: self.beside_peer(ours.command(*many), 5),
            "by province": lambda: self.beside_peer(
                ours.extraction("PROV"), None, ours.run("PROV")
            ),
            "one area": lambda: self.beside_peer(ours.extraction("CENSO"), None, ours.run("CENSO")),
            "diff province": diff("PROV"),
            "diff radio": diff("RADIO"),
            "verify": on_run("verify"),
            "verify source": on_run("verify", "--source", database),
            "controls": self.controls,
            "table 2 variables": on_run("tabulate", "PERSONA", "--by", "SEXO,EDAD"),
            "table cut across": on_run("tabulate", *_SHAPED),
            "table weighted": on_run("tabulate", *_ACROSS_3, "--weight", "EDAD"),
            "table radio": on_run("tabulate", *_ACROSS_3, by="RADIO"),
            "risk database": alone(lambda: ours.command("risk", database, *_RISK)),
            "sql one entity": partial(self.sql, _SQL),
            "sql database": alone(lambda: ours.command("sql", database, _SQL_ROLL_UP)),
            "report": alone(lambda: ours.rxdb("report", ours.run())),
            "csv run": alone(lambda: ours.export(ours.run(), "csv")),
            "parquet run": alone(lambda: ours.export(ours.run(), "parquet")),
            "python run": read(_FOUR_COLUMNS),
            "python run, one radio": read(_ONE_RADIO),
            "python database": alone(lambda: ours.python("open_database", database, _FOUR_COLUMNS)),
        }

    @cached_property
    def peer(self):
        if not self._peer:
            return None
        try:
            return measure([self._peer, self.ours.database, self.ours.output])
        finally:
            shutil.rmtree(self.ours.output, ignore_errors=True)

    @cached_property
    def by_hand(self):
        command = [*_REFERENCES, "by-hand", self.ours.run(), self.ours.cores]
        return {on: typical(partial(measure, [*command, on])) for on in ("keys", "sequences")}

    @cached_property
    def by_department(self):
        """Our default run serves, where that is its cut."""
        return None if self.ours.manifest()["selection_entity"] == "DPTO" else "DPTO"

    def beside_peer(self, cost, target, root=None):
        result = faster(cost, self.peer, "open-redatam", target)
        return _with_size(result, root) if root else result

    def table(self, source, target):
        cost = self.ours.command("tabulate", source, *_ACROSS_3)
        result = faster(cost, self.by_hand["keys"], "DuckDB on the keys", target)
        other = faster(cost, self.by_hand["sequences"], "DuckDB on the sequences", None)
        return result._replace(compared=f"{result.compared}; {other.compared}")

    def sql(self, query):
        root = self.ours.run()
        by_hand = typical(lambda: measure([*_REFERENCES, "sql", root, self.ours.cores, query]))
        return faster(self.ours.command("sql", root, query), by_hand, "DuckDB by hand", 1)

    def gain(self, target, take):
        """A case that each checkout does on its own run by department."""

        def case():
            cost = take(self.ours, self.by_department)
            return faster(
                cost, self.baseline and take(self.baseline, "DPTO"), "the baseline", target
            )

        return case

    def statistical(self, file_format, checkout, by):
        # The baseline holds the whole table in memory.
        room = ("--max-memory-mb", 5000) if checkout is self.baseline else ()
        return checkout.export(checkout.run(by), file_format, *_ONE_PROVINCE, *room)

    def department_cpu(self):
        cost = self.ours.extraction(self.by_department)
        if not self.baseline:
            return Result(cost)
        theirs = self.baseline.extraction("DPTO").cpu
        return at_most(cost, cost.cpu / theirs, f"the baseline's {theirs:.1f} CPU s", 0.7)

    def radio(self):
        cost, root, cores = self.ours.extraction("RADIO"), self.ours.run("RADIO"), self.ours.cores
        floor = float(subprocess.check_output([*_REFERENCES, "floor", root, str(cores)]))
        ratio = cost.wall * cores / floor
        return _with_size(at_most(cost, ratio, f"the floor of {floor:.0f} CPU s", 1.25), root)

    def again(self, by, target=None):
        first, cost = self.ours.extraction(by), self.ours.snakemake(by)
        result = at_most(cost, cost.wall / first.wall, "the first run", target or 1)
        return result if target else result._replace(target="")

    def controls(self):
        """A finished run again, now with a control for each area, age group and entity."""
        ours = self.ours
        manifest = ours.manifest()
        rows = [
            f"PERSONA,X{manifest['selection_entity']}={p['selection_code']},{p['row_counts']['PERSONA']}"
            for p in manifest["partitions"]
        ]
        rows += [f"PERSONA,SEXO={s} EDAD={200 + n},0" for s in (1, 2) for n in range(20)]
        rows += ["PERSONA,VIVIENDA.TIPO=1 HOGAR.AGUA=2 EDAD=200,0"]
        path = ours.folder / "controls.csv"
        path.write_text("\n".join(["entity,where,expected", *rows]))
        try:
            return Result(ours.snakemake(None, controls=path))
        finally:
            ours.snakemake(None)


def _with_size(result, root):
    notes = filter(None, [result.compared, f"writes {folder_mb(root):,.0f} MB"])
    return result._replace(compared="; ".join(notes))
