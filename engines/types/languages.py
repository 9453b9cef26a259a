"""The languages that Whisper knows."""

from engines.types.errors import BadInput

_TABLE = """
en English, zh Chinese, de German, es Spanish, ru Russian, ko Korean, fr French, ja Japanese, pt Portuguese,
tr Turkish, pl Polish, ca Catalan, nl Dutch, ar Arabic, sv Swedish, it Italian, id Indonesian, hi Hindi, fi Finnish,
vi Vietnamese, he Hebrew, uk Ukrainian, el Greek, ms Malay, cs Czech, ro Romanian, da Danish, hu Hungarian,
ta Tamil, no Norwegian, th Thai, ur Urdu, hr Croatian, bg Bulgarian, lt Lithuanian, la Latin, mi Maori,
ml Malayalam, cy Welsh, sk Slovak, te Telugu, fa Persian, lv Latvian, bn Bengali, sr Serbian, az Azerbaijani,
sl Slovenian, kn Kannada, et Estonian, mk Macedonian, br Breton, eu Basque, is Icelandic, hy Armenian, ne Nepali,
mn Mongolian, bs Bosnian, kk Kazakh, sq Albanian, sw Swahili, gl Galician, mr Marathi, pa Punjabi, si Sinhala,
km Khmer, sn Shona, yo Yoruba, so Somali, af Afrikaans, oc Occitan, ka Georgian, be Belarusian, tg Tajik, sd Sindhi,
gu Gujarati, am Amharic, yi Yiddish, lo Lao, uz Uzbek, fo Faroese, ht Haitian Creole, ps Pashto, tk Turkmen,
nn Nynorsk, mt Maltese, sa Sanskrit, lb Luxembourgish, my Myanmar, bo Tibetan, tl Tagalog, mg Malagasy, as Assamese,
tt Tatar, haw Hawaiian, ln Lingala, ha Hausa, ba Bashkir, jw Javanese, su Sundanese, yue Cantonese
"""
# Names by code, in the order of the model's language tokens. Models before large-v3 lack the last.
LANGUAGES = dict(entry.strip().split(" ", 1) for entry in _TABLE.split(","))
# Current ISO 639-1 codes that Whisper spells another way.
_ALIASES = {"jv": "jw", "nb": "no"}


def language_code(language: str) -> str:
    """Whisper's code for a code, a locale such as pt-BR, or a name in English."""
    wanted = language.strip().lower().replace("_", "-").partition("-")[0]
    for code, name in LANGUAGES.items():
        if _ALIASES.get(wanted, wanted) in (code, name.lower()):
            return code
    raise BadInput(f"Whisper knows no language {language[:40]!r}. Use a code such as en, de or ja.")
