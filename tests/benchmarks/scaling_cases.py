"""Ten times the variables, controls or categories may cost twelve times the CPU."""

from functools import partial

from benchmarks.checkout import Checkout
from benchmarks.results import at_most
from support.commands import REPOSITORY
from support.databases import Ent, Var, areas, build

_ROWS = 200
_BY = ("ITEM", "--by", "V0,V1")
_SIZES = {"variables": (600, 6000), "categories": (5000, 50_000), "controls": (200, 2000)}


def _extract(ours):
    return ours.rxdb("extract", ours.database, "--selection-code", "01", "--output", ours.output)


_COMMANDS = {
    "run": lambda ours: ours.extraction(),
    "inspect": lambda ours: ours.rxdb("inspect", ours.database),
    "extract": _extract,
    "verify": lambda ours: ours.command("verify", ours.run(), "--source", ours.database),
    "diff": lambda ours: ours.command("diff", ours.run(), ours.run()),
    "tabulate": lambda ours: ours.command("tabulate", ours.run(), *_BY),
    "risk": lambda ours: ours.command("risk", ours.run(), *_BY),
    "sql": lambda ours: ours.command("sql", ours.run(), "SELECT count(V0) FROM ITEM"),
    "quality": lambda ours: ours.quality(None),
    "report": lambda ours: ours.rxdb("report", ours.run()),
    "csv": lambda ours: ours.export(ours.database, "csv", "--labels"),
    "parquet": lambda ours: ours.export(ours.run(), "parquet", "--labels"),
    "dta": lambda ours: ours.export(ours.run(), "dta"),
    "sav": lambda ours: ours.export(ours.run(), "sav"),
    "python": lambda ours: ours.python("open_run", ours.run(), "to_pandas('ITEM', labels=True)"),
}


def _build(path, variables, categories):
    values = [row * 7919 % categories for row in range(_ROWS)]
    labels = {code: f"Category {code}" for code in range(categories)}
    details = {"ranges": [(0, categories - 1)], "missing": categories, "labels": labels}
    items = Ent(
        "ITEM", [_ROWS], [Var(f"V{n}", values, size=16, **details) for n in range(variables)]
    )
    build(path, areas("TOWN", [1], ["01"], items))


class Scaling:
    def __init__(self, folder, cores):
        self._folder, self._cores = folder, cores
        self._checkouts = {}

    def cases(self):
        return {
            f"scaling {grown} {name}": partial(self._compare, grown, partial(self._command, take))
            for grown in ("variables", "categories")
            for name, take in _COMMANDS.items()
        } | {"scaling controls": partial(self._compare, "controls", self._controls)}

    def _compare(self, grown, take):
        few, many = _SIZES[grown]
        small, large = take(grown, few), take(grown, many)
        return at_most(large, large.cpu / small.cpu, f"the {small.cpu:.2f} CPU s for {few:,}", 12)

    def _checkout(self, variables, categories):
        name = f"{variables}-by-{categories}"
        if name not in self._checkouts:
            database = self._folder / name / "database" / "scaling.dicx"
            _build(database, variables, categories)
            self._checkouts[name] = Checkout(REPOSITORY, database, self._folder / name, self._cores)
        return self._checkouts[name]

    def _command(self, take, grown, size):
        return take(self._checkout(size, 5) if grown == "variables" else self._checkout(2, size))

    def _controls(self, _, count):
        """Each control is on another of 3,000 variables."""
        ours = self._checkout(3000, 5)
        path = ours.run().with_name("controls.csv")
        rows = (f"ITEM,V{number}={number % 5},{_ROWS // 5}" for number in range(count))
        path.write_text("\n".join(["entity,where,expected", *rows]))
        return ours.snakemake(None, controls=path)
