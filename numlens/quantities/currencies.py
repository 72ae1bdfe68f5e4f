"""The currencies of ISO 4217 by code, name and sign, and their coins. No two currencies can be compared."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache

from numlens.quantities.vocabulary import Entry, entries

_CURRENCIES = """
USD US dollar, EUR European euro, GBP British pound, JPY Japanese yen, INR Indian rupee, CHF Swiss franc,
AED UAE dirham, AFN Afghan afghani, ALL Albanian lek, AMD Armenian dram, ANG Antillean guilder, AOA Angolan kwanza,
ARS Argentine peso, AUD Australian dollar, AWG Aruban florin, AZN Azerbaijani manat, BAM Bosnian mark,
BBD Barbadian dollar, BDT Bangladeshi taka, BGN Bulgarian lev, BHD Bahraini dinar, BIF Burundian franc,
BMD Bermudian dollar, BND Brunei dollar, BOB Bolivian boliviano, BRL Brazilian real, BSD Bahamian dollar,
BTN Bhutanese ngultrum, BWP Botswana pula, BYN Belarusian rouble, BZD Belize dollar, CAD Canadian dollar,
CDF Congolese franc, CLP Chilean peso, CNY Chinese yuan, COP Colombian peso, CRC Costa Rican colón, CUP Cuban peso,
CVE Cape Verdean escudo, CZK Czech koruna, DJF Djiboutian franc, DKK Danish krone, DOP Dominican peso,
DZD Algerian dinar, EGP Egyptian pound, ERN Eritrean nakfa, ETB Ethiopian birr, FJD Fijian dollar,
FKP Falkland Islands pound, GEL Georgian lari, GHS Ghanaian cedi, GIP Gibraltar pound, GMD Gambian dalasi,
GNF Guinean franc, GTQ Guatemalan quetzal, GYD Guyanese dollar, HKD Hong Kong dollar, HNL Honduran lempira,
HRK Croatian kuna, HTG Haitian gourde, HUF Hungarian forint, IDR Indonesian rupiah, ILS Israeli shekel,
IQD Iraqi dinar, IRR Iranian rial, ISK Icelandic króna, JMD Jamaican dollar, JOD Jordanian dinar,
KES Kenyan shilling, KGS Kyrgyz som, KHR Cambodian riel, KMF Comorian franc, KPW North Korean won,
KRW South Korean won, KWD Kuwaiti dinar, KYD Cayman Islands dollar, KZT Kazakh tenge, LAK Lao kip,
LBP Lebanese pound, LKR Sri Lankan rupee, LRD Liberian dollar, LSL Lesotho loti, LYD Libyan dinar,
MAD Moroccan dirham, MDL Moldovan leu, MGA Malagasy ariary, MKD Macedonian denar, MMK Myanmar kyat,
MNT Mongolian tugrik, MOP Macanese pataca, MRU Mauritanian ouguiya, MUR Mauritian rupee, MVR Maldivian rufiyaa,
MWK Malawian kwacha, MXN Mexican peso, MYR Malaysian ringgit, MZN Mozambican metical, NAD Namibian dollar,
NGN Nigerian naira, NIO Nicaraguan córdoba, NOK Norwegian krone, NPR Nepalese rupee, NZD New Zealand dollar,
OMR Omani rial, PAB Panamanian balboa, PEN Peruvian sol, PGK Papua New Guinean kina, PHP Philippine peso,
PKR Pakistani rupee, PLN Polish złoty, PYG Paraguayan guaraní, QAR Qatari riyal, RON Romanian leu,
RSD Serbian dinar, RUB Russian rouble, RWF Rwandan franc, SAR Saudi riyal, SBD Solomon Islands dollar,
SCR Seychellois rupee, SDG Sudanese pound, SEK Swedish krona, SGD Singapore dollar, SHP Saint Helena pound,
SLE Sierra Leonean leone, SOS Somali shilling, SRD Surinamese dollar, SSP South Sudanese pound, STN São Tomé dobra,
SVC Salvadoran colón, SYP Syrian pound, SZL Swazi lilangeni, THB Thai baht, TJS Tajik somoni, TMT Turkmen manat,
TND Tunisian dinar, TOP Tongan pa'anga, TRY Turkish lira, TTD Trinidad dollar, TWD Taiwan dollar,
TZS Tanzanian shilling, UAH Ukrainian hryvnia, UGX Ugandan shilling, UYU Uruguayan peso, UZS Uzbek som,
VES Venezuelan bolívar, VND Vietnamese dong, VUV Vanuatu vatu, WST Samoan tala, XAF Central African franc,
XCD East Caribbean dollar, XCG Caribbean guilder, XOF West African franc, XPF CFP franc, YER Yemeni rial,
ZAR South African rand, ZMW Zambian kwacha, ZWG Zimbabwe gold
"""
_LISTED = [(words[0], " ".join(words[1:-1]), words[-1]) for words in map(str.split, _CURRENCIES.split(","))]
_CODES = {code for code, _, _ in _LISTED}

# These are in the vocabulary, and their names alone mean them: "5 dollars" is never Canadian.
_FAMILIAR = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "CHF": "CHF"}
_SIGNS = {"dollar": "$", "peso": "$", "pound": "£", "yen": "¥", "yuan": "¥", "euro": "€"}
# A name's plural, then its other forms.
_FORMS = {
    **{name: name for name in ("yuan", "won", "baht", "rand", "dong", "ringgit", "rupiah", "naira", "taka", "birr")},
    **{"krona": "kronor kr crown crowns", "krone": "kroner kr crown crowns", "króna": "krónur kr crown crowns"},
    **{"koruna": "koruny crown crowns", "real": "reais", "leu": "lei", "lev": "leva", "lira": "liras lire"},
    **{"sol": "soles", "colón": "colones", "bolívar": "bolívares", "rouble": "roubles ruble rubles"},
    **{"złoty": "złoty zloty zlotys", "quetzal": "quetzales", "metical": "meticais"},
}
_NICKNAMES = {
    **{"USD": "American dollar, United States dollar", "GBP": "sterling, UK pound, UK£", "CHF": "Fr, SFr"},
    **{"CAD": "C$, Can$, CDN$, loonie", "AUD": "A$, Aus$, Aussie dollar", "SGD": "S$", "BRL": "R$", "MXN": "Mex$"},
    **{"TWD": "NT$, New Taiwan dollar", "CNY": "¥, 元, RMB, renminbi", "JPY": "円", "KRW": "₩, Korean won"},
    **{"ILS": "₪, NIS, new shekel", "RUB": "₽", "TRY": "₺", "VND": "₫", "UAH": "₴", "NGN": "₦", "PHP": "₱"},
    **{"THB": "฿", "CRC": "₡", "KZT": "₸", "PLN": "zł", "CZK": "Kč", "IDR": "Rp", "MYR": "RM"},
}
# A coin's singular, plural and other spellings; its worth in hundredths; and whose it can be, the usual one first.
_COINS = (
    ("cent, cents, ¢", 1, "dollar EUR ZAR"),
    ("penny, pennies", 1, "GBP USD CAD"),
    ("nickel, nickels", 5, "USD CAD"),
    ("dime, dimes", 10, "USD CAD"),
    ("quarter dollar, quarter dollars", 25, "USD CAD"),
    ("toonie, toonies", 200, "CAD"),
    ("centime, centimes, rappen", 1, "CHF EUR"),
    ("centavo, centavos", 1, "peso BRL"),
    ("paisa, paise", 1, "rupee"),
    ("kopeck, kopecks, kopek, kopeks", 1, "RUB BYN UAH"),
    ("øre, øre, öre", 1, "NOK SEK DKK"),
    ("fen, fen", 1, "CNY"),
    ("jiao, jiao", 10, "CNY"),
    ("grosz, groszy", 1, "PLN"),
)

SIGN = "[$€£¥₹₩₪₽₺₫₴₦₱฿₡₸]"


def currencies(name: str) -> tuple[Entry, ...]:
    """What a code, name, sign or coin can mean, the usual meaning first. "Pesos" alone are of no one country."""
    return _index().get(_key(name), ())


def is_uncapitalised_code(name: str) -> bool:
    """As "pen" and "top" are, which are words sooner than money."""
    return name.upper() in _CODES and not name.isupper()


def _key(name: str) -> str:
    letters = unicodedata.normalize("NFD", re.sub(f" ?({SIGN}) ?", r"\1", name.casefold()))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _forms(name: str) -> list[str]:
    """The singular, the plural, and any others."""
    return [name, *_FORMS.get(name, "").split(), name + "s"]


def _spellings(code: str, country: str, name: str) -> Iterator[str]:
    yield code
    # A code starts with its country's two letters: "NZ$", "HK dollars", "$ AUD".
    for where in (country, code, code[:2]) if name in _SIGNS else (country,):
        for what in (*_forms(name), *_SIGNS.get(name, "")):
            yield from (f"{where} {what}", f"{what} {where}")
    for nickname in filter(None, _NICKNAMES.get(code, "").split(", ")):
        yield from (nickname, nickname + "s") if len(nickname) > 4 else (nickname,)


@cache
def _index() -> dict[str, tuple[Entry, ...]]:
    vocabulary = {entry.symbol: entry for entry in entries()}
    index: dict[str, list[Entry]] = defaultdict(list)
    owners: dict[str, list[Entry]] = defaultdict(list)
    for code, country, name in _LISTED:
        entry = Entry(code, f"money in {code}", f"{country} {name}", f"{country} {_forms(name)[1]}")
        entry = vocabulary[_FAMILIAR[code]] if code in _FAMILIAR else entry
        owners[code].append(entry)
        owners[name].append(entry)
        for spelling in _spellings(code, country, name):
            index[_key(spelling)].append(entry)
        if name == "dollar":
            cent = _coin(entry, f"{country} cent", f"{country} cents", 1)
            index[_key(cent.singular)].append(cent)
            index[_key(cent.plural)].append(cent)
    for name, members in _by_name_alone(owners).items():
        index[name] += members
    for spellings, hundredths, whose in _COINS:
        forms = spellings.split(", ")
        coins = [_coin(entry, forms[0], forms[1], hundredths) for owner in whose.split() for entry in owners[owner]]
        for form in forms:
            index[_key(form)] += coins
    return {key: tuple(dict.fromkeys(meanings)) for key, meanings in index.items()}


def _by_name_alone(owners: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """A name that several currencies share is first a currency of its own, which `owners` gains too."""
    by_spelling: dict[str, list[Entry]] = defaultdict(list)
    familiar = {name for code, _, name in _LISTED if code in _FAMILIAR}
    for name in dict.fromkeys(name for _, _, name in _LISTED if name not in (*familiar, "gold")):
        plural = _forms(name)[1]
        if len(owners[name]) > 1:
            owners[name].insert(0, Entry(plural, f"money in {plural}", name, plural))
        for form in _forms(name):
            by_spelling[_key(form)] += owners[name]
    # Neither names a country, though each is a form of several names.
    for shared in ("kr", "krona", "crown", "crowns"):
        by_spelling[shared].insert(0, owners["krone"][0])
    return by_spelling


def _coin(currency: Entry, singular: str, plural: str, hundredths: int) -> Entry:
    factor = Fraction(hundredths, 100)
    return replace(currency, symbol=singular, singular=singular, plural=plural, aliases=(), factor=factor)
