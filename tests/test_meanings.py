"""Which variables are categories, and which numbers are no answer. The cases are model-labelled."""

import json
import random

import pytest

from support.contained import call
from support.databases import Ent, Var, areas, build, text, town

NO_ANSWERS = [
    *("No especificado", "NO ESPECIFICADA", "Edad no especificada", "Sin especificar", "No espec."),
    *("Ignorado", "Se ignora", "Año ignorado", "No sabe", "No responde", "No sabe / No responde"),
    *("NS/NR", "Ns/Nc", "NS-NR", "N.E.", "S/D", "No informa", "Sin información", "Sin dato"),
    *("No declarado", "No recuerda", "Desconocido", "No aplica", "No se aplica", "No corresponde"),
    *("No respuesta", "Sin respuesta", "Valor suprimido por anonimización", "Fuera de rango"),
    *("No relevado", "Blanco por pase", "Omisión", "99. No sabe", "99_Ignorado", "No contestó"),
    *("Recibe ingresos pero no sabe cuánto", "No sabe si tuvo hijos", "No definido", "Sin rpta."),
    *("No aplica (menores de 12 años)", "Edad ignorada, 15 y más", "Valor perdido", "No consta"),
    *("Não sabe", "Não respondeu", "Sem declaração", "Não informado", "Não se aplica", "Recusa"),
    *("Idade ignorada", "Não aplicável", "Em branco", "Não sabe/Não lembra", "Sem informação"),
    *("Not stated", "Don't know", "Don’t know", "Do not know", "Unknown", "Refused", "DK/NS"),
    *("Not reported", "No response", "Not applicable", "N/A", "Missing", "NIU (not in universe)"),
    *("Non-response", "Nonresponse", "Not known", "Age not stated", "Unspecified", "Undeclared"),
    *("Ne sait pas", "NSP", "Non déclaré", "Non précisé", "Inconnu", "Sans objet", "Indéterminé"),
    *("Non renseigné", "Non-réponse", "Pas de réponse", "Refus", "Non concerné", "ND", "Manquant"),
]
ANSWERS = [
    *("Ninguno", "Ningún hijo", "Menos de un año", "Menor de 1 año", "98 y más", "98 o más años"),
    *("Más de 97", "Ingresos mayores a 97", "98+", "No más de 98", "Toda la vida", "98 años"),
    *("Nenhum", "Menos de 1 ano", "98 ou mais", "None", "Less than one year", "98 and over"),
    *("Aucun", "Moins d'un an", "98 ans et plus", "Menos de un año, meses no especificados"),
]


def inferred(tmp_path, *variables, flags=()):
    database = build(tmp_path / "db.dicx", town(*variables))
    found = call("variables", database, *flags).json["variables"]
    return {v["name"]: (v["categorical"], v["no_answer_codes"]) for v in found}


def labelled(name, labels, *ranges, **details):
    return Var(name, [0], ranges=ranges, labels=labels, **details)


def test_only_the_label_tells_a_no_answer_from_an_answer(tmp_path):
    # At an ordinary code and a customary one, so that no label passes by its place alone.
    cases = [(label, code) for label in NO_ANSWERS for code in (0, 99)]
    cases += [(label, code) for label in ANSWERS for code in (0, 98)]
    found = inferred(
        tmp_path,
        *(labelled(f"V{n}", {code: label}, (0, 99)) for n, (label, code) in enumerate(cases)),
    )
    wrong = [
        (label, code)
        for n, (label, code) in enumerate(cases)
        if found[f"V{n}"] != (False, [code] if label in NO_ANSWERS else [])
    ]
    assert wrong == []


def each(codes, pattern):
    return {code: pattern.format(code) for code in codes}


QUANTITIES = [
    ({77: "No trabaja", 88: "No sabe", 99: "No responde"}, [(1, 99)], [77, 88, 99]),
    ({0: "No trabaja", 999: "Ignorado"}, [(0, 999)], [999]),
    ({0: "No sabe leer", 99: "Ignorado"}, [(0, 25), (99, 99)], [99]),
    ({0: "Sin dormitorios", 9: "Ignorado"}, [(0, 9)], [9]),
    ({0: "Ninguno", 8: "8 o más", 9: "Ignorado"}, [(0, 9)], [9]),
    ({0: "Ninguno", 8: "No sabe", 9: "No responde"}, [(0, 9)], [8, 9]),
    ({0: "Menos de 1 año", 110: "110 y más", 111: "Ignorado"}, [(0, 111)], [111]),
    ({0: "No recibe", 999998: "Ingresos mayores a 999,997", 999999: "NE"}, [(0, 999999)], [999999]),
    ({0: "Recién nacido", 100: "Cien años y más", 999: "Ignorado"}, [], [999]),
    ({0: "Sin ingresos", 50000: "50.000 y más"}, [], []),
    ({-99: "No respuesta", -66: "Suprimido", 85: "85 o más"}, [(-99, 85)], [-99, -66]),
    ({1899: "Antes de 1900", 9998: "Nació aquí", 9999: "Ignorado"}, [(1899, 9999)], [9999]),
    ({1: "Siempre", 2: "Nació aquí", 9: "Ignorado"}, [(1, 9), (1900, 2020)], [9]),
    (each(range(116), "{} años") | {0: "Menos de 1", 1: "1 año", 999: "NS"}, [(0, 999)], [999]),
    (each(range(2, 6), "{} children") | {0: "None", 1: "1 child", 9: "Not stated"}, [(0, 9)], [9]),
    ({1: "Un cuarto", 2: "Dos cuartos", 3: "Tres cuartos", 9: "Ignorado"}, [(1, 9)], [9]),
    (each(range(1990, 2011), "{}") | {9999: "Inconnu"}, [], [9999]),
    (each(range(1, 13), "{:02} meses") | {99: "No informa"}, [(1, 99)], [99]),
    ({1: "1 vez", 2: "2 veces", 3: "3 o más veces", 9: "No informa"}, [(1, 9)], [9]),
    ({1: "1 person", 2: "2 people", 3: "3 people", 4: "4 or more"}, [(1, 4)], []),
    (each(range(2, 5), "{0}. {0} cuartos") | {9: "9. Ignorado"}, [(1, 9)], [9]),
    (each(range(9), "{} días perdidos"), [(0, 30)], []),
    ({99: "No sabe"}, [], [99]),
    ({}, [(1, 2)], []),
]
CATEGORIES = [
    ({1: "Hombre", 2: "Mujer", 9: "Ignorado"}, [(1, 9)]),
    ({0: "No", 1: "Sí"}, []),
    ({0: "No", 1: "Sí", 99: "No sabe"}, [(0, 99)]),
    ({1: "Sim", 9: "Ignorado"}, [(1, 9)]),
    ({1: "Sí", 99: "Ignorado"}, [(1, 1), (99, 99)]),
    ({1: "1 Hombre", 2: "2 Mujer"}, [(1, 2)]),
    ({1: "1_Chad", 2: "2_Chile", 3: "3_China"}, [(1, 3)]),
    ({5001: "05001_MEDELLÍN", 5002: "05002_ABEJORRAL", 99999: "99999_NO INFORMA"}, [(0, 99999)]),
    ({5647: "05647_SAN ANDRÉS", 5649: "05649_SAN CARLOS", 5652: "05652_SAN FRANCISCO"}, []),
    ({code: f"{code}_{chr(65 + code % 26)}{chr(65 + code // 26)}X" for code in range(1, 600)}, []),
    ({1: "Menos de 15", 2: "15 a 64", 3: "65 y más"}, [(0, 99)]),
    ({1: "0-4", 2: "5-9", 3: "10-14", 99: "Not stated"}, [(1, 99)]),
    ({1: "Menores de 15", 2: "15 y más"}, [(0, 9)]),
    (each(range(1, 16), "Comuna {}"), [(1, 15)]),
    ({1: "Blanco", 2: "Negro", 9: "Ignorado"}, [(1, 99)]),
    ({1: "1_Sí", 9: "9_No informa"}, [(1, 9)]),
    ({1: "En una vivienda", 2: "En otro lugar"}, [(0, 9)]),
    ({c: f"Lengua {chr(c % 26 + 65)}" for c in range(101, 108)}, [(101, 107), (9000, 9030)]),
    ({97: "Urbano", 98: "Rural"}, [(97, 98)]),
    ({1: "Norte", 2: "Sur", 88: "Exterior", 99: "Ignorado"}, [(1, 99)]),
]


def test_quantities_and_categories(tmp_path):
    cases = [(labels, ranges, (False, codes)) for labels, ranges, codes in QUANTITIES]
    cases += [(labels, ranges, (True, [])) for labels, ranges in CATEGORIES]
    found = inferred(
        tmp_path, *(labelled(f"V{n}", case[0], *case[1]) for n, case in enumerate(cases))
    )
    wrong = [(case, found[f"V{n}"]) for n, case in enumerate(cases) if found[f"V{n}"] != case[2]]
    assert wrong == []


def test_reals_text_and_declared_states(tmp_path):
    real = {"kind": "REAL", "size": 14, "decimals": 1}
    assert inferred(
        tmp_path,
        labelled("TERM", {1: "Primer trimestre", 2: "Segundo trimestre"}, (1, 2), **real),
        labelled("SCALED", {"99.9": "Ignorado"}, (0, "99.9"), **real),
        labelled("STORED", {9999: "Ignorado"}, (0, 9999), **real),
        labelled("NULLED", {98: "No sabe", 100: "No aplica"}, (0, 98), not_applicable=100),
        text("JOB", ["1"], labels={1: "Pesca", 9: "Ignorado"}),
    ) == {
        "IDTOWN": (False, []),
        "TERM": (True, []),
        "SCALED": (False, [99.9]),
        "STORED": (False, [999.9]),
        "NULLED": (False, [98]),
        "JOB": (True, []),
    }


def test_any_labels_give_codes_that_are_among_them(tmp_path):
    rng = random.Random(1)
    words = [*NO_ANSWERS, *ANSWERS, "1.2.3", "9" * 30, "½", "٣", "-", "1,5", "no " * 200]
    codes = [0, 1, 2, 99, -1, "1.5", "x", "1e3", "9" * 19, "9" * 40, "+7", "07"]
    variables = [
        labelled(
            f"V{n}",
            {code: " ".join(rng.sample(words, 2)) for code in rng.sample(codes, rng.randrange(6))},
            *(rng.sample([0, 1, 99, "1e40", "-5.5"], 2) for _ in range(rng.randrange(3))),
        )
        for n in range(400)
    ]
    found = inferred(tmp_path, *variables)
    for variable in variables:
        categorical, no_answers = found[variable.name]
        whole = {int(code) for code in variable.labels if str(code).lstrip("+-").isdigit()}
        assert set(no_answers) <= (set() if categorical else whole)


@pytest.fixture
def overridden(tmp_path):
    """The flags that name a database and a profile, after a change to the profile."""
    items = [
        labelled("AGE", {98: "No sabe", 99: "Ignorado"}, (0, 99)),
        labelled("JOB", {99: "Ignorado"}, (0, 99)),
        labelled("GRADE", {1: "Primero", 2: "Segundo", 9: "Ignorado"}, (1, 9)),
        text("NAME", ["x"]),
    ]
    top = areas("TOWN", [1], ["01"], Ent("ITEM", [1], items))
    top.variables.append(labelled("RAIN", {}, (0, 255)))
    database = build(tmp_path / "db.dicx", top)

    def arguments(item, **keys):
        profile = call("inspect", database, "--emit-profile").json | keys
        profile["entities"][0] |= item
        (tmp_path / "profile.json").write_text(json.dumps(profile))
        return database, "--profile", tmp_path / "profile.json"

    return arguments


def test_a_profile_overrides_both_inferences(overridden):
    arguments = overridden(
        {"categorical": {"job": True, "ITEM.GRADE": False}, "no_answer_codes": {"AGE": [99, 0]}},
        areas=[{"entity": "town", "no_answer_codes": {"RAIN": [255]}}],
    )
    found = call("variables", *arguments).json["variables"]
    assert {v["name"]: (v["categorical"], v["no_answer_codes"]) for v in found[1:-1]} == {
        "RAIN": (False, [255]),
        "AGE": (False, [0, 99]),
        "JOB": (True, []),
        "GRADE": (False, [9]),
    }


@pytest.mark.parametrize(
    ("item", "keys", "message"),
    [
        ({"no_answer_codes": {"NAME": [9]}}, {}, "NAME is text"),
        ({"no_answer_codes": {"AGE": 99}}, {}, "list of numbers"),
        ({"categorical": {"AGEE": True}}, {}, "Did you mean AGE"),
        ({"blocked_variables": ["TOWN.RAIN"]}, {}, "to TOWN, in the profile's `areas`"),
        ({}, {"areas": [{"entity": "ITEM"}]}, "ITEM is not the scope or above it"),
        ({}, {"areas": [{"entity": "TOWN"}, {"entity": "town"}]}, "more than once"),
    ],
)
def test_a_faulty_override_is_refused(overridden, item, keys, message):
    assert message in call("variables", *overridden(item, **keys)).error
