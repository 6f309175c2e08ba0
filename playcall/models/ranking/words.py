"""Splits text in any script into words."""

import re
import unicodedata

# Accents, and the optional vowel signs of Hebrew and Arabic.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d]")
# In Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, pairs of characters stand in for words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
RUN = re.compile(f"[{_UNSPACED}]+")
# Python counts the vowel signs of Indic scripts as no part of a word.
_WORD = re.compile("[\\w\u0900-\u0963\u0966-\u0dff]+")


def words_of(text: str) -> list[str]:
    pairs: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text)))
        pairs = [run[at : at + 2] for run in RUN.findall(text) for at in range(len(run))]
        text = RUN.sub(" ", text)
    return _WORD.findall(text.casefold().replace("_", " ")) + pairs
