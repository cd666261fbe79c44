"""What a value label says, in Spanish, Portuguese, English or French.

The patterns are matched against plain words: see `plain`.
"""

import re
import unicodedata
from decimal import Decimal

_NO_ANSWER = re.compile(
    r"""\b(
    # Unknown, refused or not recorded.
      ignor(ad[oa]s?|a|e|ee|ed|an)? | desconoc\w+ | desconhec\w+ | inconnue?s? | unknown
    | in(determin|defin|valid|consisten|connu)\w* | un(specified|stated|reported|determined|defined)
    | missing | manquante?s? | perdidos? | faltantes? | omitid[oa]s? | omision | omiss[ao]+
    | blanco | branco | blank | refus\w* | recus\w+ | rechaz\w+ | rehus\w+ | declined
    | anonimiz\w+ | suprimid[oa]s? | suppressed | confiden[ct]i\w+ | innominad[oa]s?
    | (no|nao|sin|sem|not|non|sans|don\ ?t|doesn\ ?t|didn\ ?t|can\ ?t|cannot|ne|n)
      (\ (se|lo|le|a|ha|fue|foi|es|hay|s|pas|bien|quiso|quis|quiere|desea|puede|de|to))*
      \ (sabe(?!\ (leer|ler))n? | sabem | sabia | supo | soube | sei | sait | know\w* | conoc\w+
        | resp\w* | repon\w+ | contest\w+ | answer\w* | reply | say | recuerd\w+ | lembra\w*
        | remember | recall | espec\w* | esp | specifi\w+ | precis\w+ | declar\w* | stated | given
        | inform\w+ | report\w+ | registr\w+ | recorded | renseign\w+ | indi[cq]\w+ | defin\w+
        | determin\w+ | identifi\w+ | clasific\w+ | classifi\w+ | dat[oa]s? | dados? | donnees?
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
}
# "Zone 2" is a name, where "Grade 2" and "2 rooms" are amounts.
_NUMBERED_THING = re.compile(
    r"\b(zon[ae]|regi(on|ao)|distri(to|ct)|comm?un[ae]|se[c]?t(or|eur)|area|ward|circuito"
    r"|grupo|groupe?|tipo|type|estrato|stratum|categor\w+|clas+e?|codigo|code) [0-9]"
)


def plain(text: str) -> str:
    """The words of a text in small letters, without accents or punctuation."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return " ".join(re.findall(r"[^\W_]+|[<>+]", unaccented.casefold()))


class Wording:
    def __init__(self, label: str) -> None:
        # What tells a label's kind comes early, and a label may be of any length.
        self._label = label[:200]
        self._words = plain(self._label)

    def is_no_answer(self) -> bool:
        """Such as "No sabe", "Edad no especificada" or "Not applicable"."""
        return bool(_NO_ANSWER.search(self._words)) and not self.is_bound()

    def is_denial(self) -> bool:
        """Such as "No trabaja" or "Never attended"."""
        return bool(_DENIAL.match(self._words)) and not self.is_bound()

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
            found.add(Decimal(re.sub("[.,]", "", digits)))
            if len(re.findall("[.,]", digits)) == 1:
                found.add(Decimal(digits.replace(",", ".")))
        return found or {_NUMBER_WORDS[w] for w in self._words.split() if w in _NUMBER_WORDS}

    def unit_of(self, code: Decimal) -> str | None:
        """What the label counts, if it repeats its code: "2 rooms" and "1 room" give the same."""
        if (
            code not in self.numbers()
            or len(_DIGITS.findall(self._label)) > 1
            or _NUMBERED_THING.search(self._words)
        ):
            return None
        words = (word for word in self._words.split() if word not in _NUMBER_WORDS)
        return " ".join(word.rstrip("es")[:5] for word in words if not word.isdigit())
