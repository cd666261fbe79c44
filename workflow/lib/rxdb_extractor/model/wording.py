"""What a value label says, in Spanish, Portuguese, English or French.

The patterns are matched against plain words: see `plain`.
"""

import re
import unicodedata
from decimal import Decimal

_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+|[<>+]")
_NO_ANSWER = re.compile(
    r"""\b(
    # Unknown, refused or not recorded.
      ignor(ad[oa]s?|a|e|ee|ed|an)? | desconoc\w+ | desconhec\w+ | inconnue?s? | unknown
    | in(determin|defin|valid|consisten|aplic|applic)\w* | non(response|respondents?)
    | un(specified|stated|reported|recorded|declared|determined|defined|answered|available)
    | omitid[oa]s? | omision | omiss[ao]+ | (en|em)\ b[lr]anco | blanco\ por\ pase | blank
    | (^|valor\ |valores\ |datos?\ |dados?\ |valeurs?\ )(missing|manquant|perdid|faltant)\w*
    | refus\w* | recus\w+ | rechaz\w+ | rehus\w+ | declined
    | anonimiz\w+ | suprimid[oa]s? | suppressed | confiden[ct]i\w+ | innominad[oa]s?
    | (no|nao|sin|sem|not|non|sans|pas|mal|don\ ?t|doesn\ ?t|didn\ ?t|can\ ?t|cannot|ne|n)
      (\ (se|lo|le|a|ha|fue|foi|es|hay|s|pas|bien|quiso|quis|quiere|desea|tiene|tem|puede|de|to))*
      \ (sabe(?!\ (leer|ler))n? | sabem | sabia | supo | soube | sei | sait | know\w* | conoc\w+
        | resp\w* | repon\w+ | contest\w+ | answer\w* | reply | say | recuerd\w+ | lembra\w*
        | remember | recall | espec\w* | esp | specifi\w+ | precis\w+ | declar\w* | stated | given
        | inform\w+ | report\w+ | registr\w+ | recorded | renseign\w+ | indi[cq]\w+ | defin\w+
        | determin\w+ | identifi\w+ | clasific\w+ | classifi\w+ | dat[oa]s? | dados? | donnees?
        | relev(ad[oa]|ar) | consta | figura | anotad[oa] | captad[oa] | censad[oa] | rpta
        | disponibles? | disponivel | available | valid[oa]?
        # The question was not put.
        | aplic\w* | applic\w+ | appl(y|ique) | correspond\w+ | procede | objet | concerne\w*
        | asked | in\ universe)
    | (fuera\ del?|fora\ d[aeo]|out\ of|hors) \ (rango|universo|faixa|intervalo|range|scope|champ)
    )\b
    # Abbreviations count only where they are the whole label.
    | ^[\d ]*((ns|nr|nc|ne|nd|na|ni|nsa|nsp|nsnr|nsnc|dk|niu|sd|n\ [acdeirs]|s\ [dir]|d\ k)\ ?)+$
    """,
    re.VERBOSE,
)
_BOUND = re.compile(
    r"""[<>+] | \b(
      (mas|mais|menos|plus|moins|antes|despues|depois|acima|abaixo)\ (de|del|d|que|do)
    | (y|o|e|ou|et|a)\ (mas|mais|menos|plus|moins|antes|despues)
    | (mayor|menor|maior|superior|inferior)(es)? | hasta | ate | avant | apres | en\ adelante
    | (more|less|fewer|greater)\ than | (or|and)\ (more|less|older|earlier|later)
    | over | under | above | below | before | after | up\ to
    )\b""",
    re.VERBOSE,
)
_NOTHING = re.compile(r"\b(ningun[oa]?|nenhuma?|none|aucune?|nada|cero|zero)\b")
_DENIAL = re.compile(
    r"[\d ]*(no|nao|not|non|ne|n|nunca|never|jamais|sin|sem|sans|d(id|oes) ?no?)\b"
)
_CODE_PREFIX = re.compile(r"([0-9]{1,19}) ?(?:[_:)]|[.-](?![0-9])) ?(?=\S)")
_DIGITS = re.compile(r"[0-9]{1,19}(?:[.,][0-9]{1,9}){0,6}")
_NUMBER_WORDS = {
    word: Decimal(number)
    for language in (
        "uno dos tres cuatro cinco seis siete ocho nueve diez",
        "una duas",
        "um dois tres quatro cinco seis sete oito nove dez",
        "uma",
        "one two three four five six seven eight nine ten",
        "un deux trois quatre cinq six sept huit neuf dix",
        "une",
    )
    for number, word in enumerate(language.split(), 1)
} | dict.fromkeys(("cien", "cem", "hundred", "cent"), Decimal(100))
# "Zone 2" is a name, where "Grade 2" and "2 rooms" are amounts.
_NUMBERED_THING = re.compile(
    r"\b(zon[ae]|regi(on|ao)|distri(to|ct)|comm?un[ae]|se[c]?t(or|eur)|area|ward|circuito"
    r"|grupo|groupe?|tipo|type|estrato|stratum|categor\w+|clas+e?|codigo|code) [0-9]"
)


def unaccented(text: str) -> str:
    """The text in small letters, without accents."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


def plain(text: str) -> str:
    """The unaccented words of a text, without punctuation."""
    return " ".join(_WORD.findall(unaccented(text)))


class Wording:
    """The label of a numeric code."""

    def __init__(self, code: Decimal, label: str) -> None:
        self._code = code
        # Some dictionaries begin each label with its code, as in "05001_MEDELLÍN".
        if (prefix := _CODE_PREFIX.match(label)) and int(prefix[1]) == code:
            label = label[prefix.end() :]
        # What tells a label's kind comes early, and a label may be of any length.
        self._label = label[:200]
        self._words = plain(self._label)

    def is_no_answer(self) -> bool:
        """Such as "No sabe" or "Edad no especificada", but not "100 y más o ignorado"."""
        phrase = _NO_ANSWER.search(self._words)
        return phrase is not None and not _BOUND.search(self._words, 0, phrase.start())

    def is_denial(self) -> bool:
        """Such as "No trabaja" or "Never attended", but not "No más de 5"."""
        denial = _DENIAL.match(self._words)
        return denial is not None and not _BOUND.match(self._words, denial.end() + 1)

    def is_nothing(self) -> bool:
        """Such as "Ninguno" or "None"."""
        return bool(_NOTHING.search(self._words))

    def is_bound(self) -> bool:
        """Such as "100 y más" or "Menos de un año"."""
        return bool(_BOUND.search(self._words)) and bool(self.numbers())

    def numbers(self) -> set[Decimal]:
        """Each number that the label may be read to hold: "1.500" gives 1.5 and 1500."""
        found = set()
        for digits in _DIGITS.findall(self._label):
            parts = digits.replace(",", ".").split(".")
            found.add(Decimal("".join(parts)))
            if len(parts) == 2:
                found.add(Decimal(".".join(parts)))
        return found or {_NUMBER_WORDS[w] for w in self._words.split() if w in _NUMBER_WORDS}

    def unit(self) -> str | None:
        """What the label counts, if it repeats its code: "2 rooms" and "1 room" give the same."""
        if (
            self._code not in self.numbers()
            or len(_DIGITS.findall(self._label)) > 1
            or _NUMBERED_THING.search(self._words)
        ):
            return None
        words = (word for word in self._words.split() if word not in _NUMBER_WORDS)
        # A stem that singular and plural share, also in "vez" and "veces".
        stems = (word.replace("z", "c").rstrip("es")[:5] for word in words if not word.isdigit())
        return " ".join(stems)
