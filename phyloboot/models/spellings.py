"""Model strings as IQ-TREE and RAxML-NG spell them. Where they disagree, IQ-TREE 3 decides."""

from __future__ import annotations

import re
from typing import Any

from phyloboot.errors import InputError, nearest
from phyloboot.models import proteins
from phyloboot.models.braces import Values, expect, name_and_values
from phyloboot.models.families import CODES, FAMILIES, OF_CHARACTERS, Family, of_characters
from phyloboot.models.rates import SPELLINGS, Gamma, in_order, parse_term

AUTO = re.compile(r"\s*(?:AUTO|MFP?|TEST(?:NEW|ONLY)?)\s*(?P<ASC>\+ASC(?:_MIS)?)?\s*", re.I)
NAMES = (*FAMILIES, *proteins.MATRICES, "Poisson", *OF_CHARACTERS)
ALIASES = {
    "JC": "JC69",
    "K2P": "K80",
    "HKY": "HKY85",
    "TNe": "TNef TrNef TrNe TN93ef",
    "TN93": "TN TrN",
    "K3P": "K81 TPM1",
    "K3Pu": "K81u K81uf K3Puf TPM1u TPM1uf",
    "TPM2u": "TPM2uf",
    "TPM3u": "TPM3uf",
    "TIMe": "TIMef TIM1e TIM1ef",
    "TIM": "TIM1 TIM1uf",
    "TIM2e": "TIM2ef",
    "TIM2": "TIM2uf",
    "TIM3e": "TIM3ef",
    "TIM3": "TIM3uf",
    "TVMe": "TVMef",
    "GTR": "REV DNA",
    "GTR2": "BIN",
    "mtREV": "mtREV24",
}
CANONICAL = (
    {name.upper(): name for name in NAMES}
    | {alias.upper(): name for name, aliases in ALIASES.items() for alias in aliases.split()}
    | {prefix + code: names[1] for code, names in CODES.items() for prefix in ("", "DNA")}
)
# RAxML-NG's names for families with equal frequencies, which IQ-TREE gives to those without.
EQUAL_IN_RAXML = {"TIM1": "TIMe", "TIM2": "TIM2e", "TIM3": "TIM3e"}
FREQUENCY_SOURCES = {"F": "counted", "FO": "fitted", "FQ": "equal", "FC": "counted", "FE": "equal"}
ASCERTAINMENTS = {"ASC": "ASC", "ASC_LEWIS": "ASC", "ASC_MIS": "ASC_MIS"}
ADDITIONS = ", ".join(("+F", "+FO", "+FQ", *SPELLINGS, "+ASC", "+ASC_MIS", "+C10")) + " and +C20"
# The nearest name would be another model.
LOOKALIKES = {
    "MKV": "Lewis's Mkv is written MK+ASC.",
    "JTTDCMUT": "phyloboot lacks JTTDCMut. Give its file in PAML's format, or use JTT.",
    "GTR20": "amino-acid rates cannot be fitted. Name a matrix such as LG, or give its file.",
}
NOT_SUPPORTED = {
    r"G\d*A": "gamma categories at their medians are not supported. +G takes their means.",
    "IC": "+IC is not supported. Fit the share with +I, or give it as in +I{0.2}.",
    "ASC_FELS": "give the count of each constant state with --constant-sites, or use +ASC.",
    "ASC_STAM": "give its counts with --constant-sites.",
    "ASC_INF": "a correction for informative sites alone is not supported. Use +ASC.",
    "C[3-6]0": "the profile mixtures are C10 and C20.",
}


def split_terms(text: str) -> list[str]:
    return re.split(r"\+(?![^{]*\})", text)


def fields_of(text: str, family: Family | None = None) -> dict[str, Any]:
    """Of the `Model` that a string names. A `family` takes the place of its first term."""
    head, *rest = split_terms(text)
    if family is None and head.strip().upper() in proteins.MIXTURES:
        head, rest = "Poisson", [head, *rest]
    family, rates = (family, ()) if family else _family_and_rates(head)
    fields: dict[str, Any] = {"family": family, "rates": rates, **_default_frequencies(family)}
    additions, variation = list(map(name_and_values, rest)), []
    letters = [name[0] for name, _ in additions]
    if repeated := [letter for letter in letters if letters.count(letter) > 1]:
        raise InputError(f"give +{repeated[0].replace('A', 'ASC')} at most once.")
    for name, values in additions:
        if term := parse_term(name, values):
            variation.append(term)
        else:
            fields |= _addition(name, values, family)
    if "profiles" in fields:
        if "F" in letters:
            raise InputError("a profile mixture has its own frequencies. Leave out +F.")
        if not {"G", "R"} & set(letters):
            variation.append(Gamma(4, None))  # as in IQ-TREE
    if family.name in ("MK", "ORDERED") and fields["frequency_source"] == "given":
        fields["family"] = of_characters(family.name, len(fields["frequencies"]))
    return fields | {"variation": in_order(variation)}


def _family_and_rates(head: str) -> tuple[Family, Values]:
    name, rates = name_and_values(head)
    family = _family(name)
    n_classes = len(family.rate_names) + 1
    if rates and len(rates) == n_classes > 1 and ("/" in head or n_classes == 6):
        # RAxML-NG gives every class its rate, in the order in which they first occur.
        family = FAMILIES.get(EQUAL_IN_RAXML.get(name, ""), family)
        by_class = dict(zip(dict.fromkeys(family.rate_classes), rates, strict=True))
        if not by_class[0]:
            raise InputError("the rate of G-T, to which the others are scaled, cannot be 0.")
        rates = tuple(by_class[number] / by_class[0] for number in range(1, n_classes))
    elif rates == (1,) and n_classes == 1:
        rates = ()
    return family, rates if family.rate_names else rates or ()


def _family(spelt: str) -> Family:
    name = CANONICAL.get(spelt, spelt)
    if name in FAMILIES:
        return FAMILIES[name]
    if name in proteins.MATRICES:
        return proteins.matrix(name)
    if name == "Poisson":
        return proteins.POISSON
    if name in OF_CHARACTERS:
        return of_characters(name, 2)  # MK and ORDERED get their number of states from the data
    if counted := re.fullmatch(r"MULTI(\d{1,9})_(MK|ORDERED)", name):
        return of_characters(name, int(counted[1]))
    if AUTO.fullmatch(name):
        raise InputError(
            "name a model. auto takes no term but +ASC, and is not for studies or simulation."
        )
    if name in LOOKALIKES:
        raise InputError(LOOKALIKES[name])
    raise InputError(
        f"unknown model {name}.{nearest(name, NAMES)} The models are {', '.join(NAMES)}, "
        f"or a file with an amino-acid matrix; with {ADDITIONS}."
    )


def _default_frequencies(family: Family) -> dict[str, Any]:
    if family.own_frequencies:
        return {"frequency_source": "published", "frequencies": family.own_frequencies}
    if family.equal_frequencies:
        return {"frequency_source": "equal", "frequencies": family.equal}
    source = "fitted" if family.name == "GTR2" else "counted"
    return {"frequency_source": source, "frequencies": None}


def _addition(name: str, values: Values, family: Family) -> dict[str, Any]:
    """The fields that a term sets, where it is no kind of rate variation."""
    if name in ("F", "FU") and values:
        total = sum(values)
        if 1e-11 < abs(total - 1) <= 0.02:  # published frequencies are rounded
            values = tuple(value / total for value in values)
        return {"frequency_source": "given", "frequencies": values}
    if name not in (*FREQUENCY_SOURCES, *ASCERTAINMENTS, *proteins.MIXTURES):
        cures = (cure for pattern, cure in NOT_SUPPORTED.items() if re.fullmatch(pattern, name))
        raise InputError(next(cures, f"unknown part +{name}. The parts are {ADDITIONS}."))
    expect(f"+{name}", values, ())
    if name in ASCERTAINMENTS:
        return {"ascertainment": ASCERTAINMENTS[name]}
    if name in proteins.MIXTURES:
        if family.alphabet.name != "protein":
            raise InputError(f"+{name} is for proteins, as in LG+{name}.")
        mixture = proteins.mixture(name)
        return {"profiles": mixture, "frequency_source": "published", "frequencies": mixture.mean}
    source = FREQUENCY_SOURCES[name]
    return {"frequency_source": source, "frequencies": family.equal if source == "equal" else None}
