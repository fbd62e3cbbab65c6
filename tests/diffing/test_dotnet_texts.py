"""Slips planted in a real C# program, with Microsoft.ML.Tokenizers and .NET's strings, against Python."""

import json
import re
import shutil
import string
import subprocess
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from bridge import diffing, ir
from bridge.dotnet import locate

SENTENCES = {
    "first": [
        "The parcel arrived two days late, and the box had been left out in the rain all night.",
        "Great sound for the price!",
        "I asked for a refund on Monday, but nobody has answered my three messages so far.",
        "Does this charger work with older phones?",
        "After a month of daily use the zip broke, although the fabric still looks as good as new.",
        "Five stars, would buy again.",
    ],
    "second": [
        "Heavy snow closed the mountain pass on Friday, leaving forty lorries stranded until dawn broke.",
        "Who won yesterday's match?",
        "Researchers found that bees which sleep badly give their sisters poorer directions to flowers.",
        "Prices rose 3% in May.",
        "Please restart the router, wait until its light turns green, and then try to sign in once more.",
        "no no no, that is not what we ordered",
        "Our museum opens a new wing next spring, with maps, globes and clocks from six centuries.",
        "Turn left at the bakery",
    ],
}
STRINGS = {
    "first": ["Crème Brûlée à Paris ﬁn", "Ångström Ⅳ İzmir", "Plain Item", "Größe M² für Ida"],
    "second": [
        "Señor Muñoz Is Nº 1",
        "Déjà Vu™ In “Zürich”",
        "Йошкар-Ола №5 Inn",
        "Việt Nam… It's 😀",
        "がっこう ＩＤ Is Ok",
    ],
}
WORDS = sorted({word for texts in SENTENCES.values() for word in re.findall(r"\w+", " ".join(texts).lower())})
# BERT's layout. Long words are left out, so that they are split into pieces.
VOCABULARY = ["[PAD]", *(f"[unused{n}]" for n in range(99)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY += [*string.punctuation, *dict.fromkeys(word[:6] for word in WORDS)]
VOCABULARY += [f"##{letter}" for letter in string.ascii_lowercase]

# Each slip has the kind that names it, and the part of the program that it changes.
BERT = {
    "no specials": ("special-tokens", "specials"),
    "doubled": ("special-tokens", "specials"),
    "no start": ("special-tokens", "specials"),
    "no end": ("special-tokens", "specials"),
    "offset": ("offset", "ids"),
    "left": ("padding", "side"),
    "pad value": ("padding", "value"),
    "limit": ("truncation", "length"),
    "take": ("truncation", "length"),
    "mask of ones": ("mask", "mask"),
    "mask side": ("mask", "mask"),
    "mask inverted": ("mask", "mask"),
}
GPT2 = {slip: BERT[slip] for slip in BERT if BERT[slip][1] != "specials" and slip != "take"}
GPT2 |= {"start token": ("special-tokens", "specials"), "keep last": ("truncation", "length")}
TEXT = {
    **dict.fromkeys(["lower", "upper", "Turkish", "title"], ("case", "case")),
    **dict.fromkeys(["NFD", "NFKC", "NFKD"], ("unicode-form", "form")),
    **dict.fromkeys(["PadRight", "CR", "Split"], ("whitespace", "spaces")),
    "BOM": ("whitespace", "mark"),
    **dict.fromkeys(
        [f"utf-8 as {page}" for page in ("latin1", "windows-1252", "us-ascii", "ibm437")]
        + ["latin1 as utf-8", "us-ascii as utf-8", "utf-16 as utf-8"],
        ("encoding", "encoding"),
    ),
}


@pytest.fixture(scope="module")
def csharp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    shutil.copytree(Path(__file__).parent / "DotnetTexts", folder, dirs_exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    sdk = shutil.which("dotnet", path=locate.dotnet_root())
    subprocess.run([sdk, "build", "-m:1", "-v", "quiet", "-o", "out"], cwd=folder, check=True)
    command, pipe = [sdk, "out/DotnetTexts.dll", "vocab.txt"], subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as program:

        def run(texts, slips=(), **settings):
            print(json.dumps({"texts": texts, "slips": slips, **settings}), file=program.stdin, flush=True)
            return json.loads(program.stdout.readline())

        yield run


def word_pieces(text):
    for word in re.findall(r"\w+|\S", text.lower()):
        stem = max((word[:n] for n in range(len(word) + 1) if word[:n] in VOCABULARY), key=len)
        yield from map(VOCABULARY.index, [stem, *(f"##{letter}" for letter in word[len(stem) :])])


def python_batch(texts, width):
    rows = [[101, *word_pieces(text), 102] for text in texts]
    width = max(width, *map(len, rows))
    ids = np.int64([row + [0] * (width - len(row)) for row in rows])
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64)}


def named(folder, a, b):
    np.savez(folder / "a.npz", **a)
    np.savez(folder / "b.npz", **b)
    result = diffing.diff(folder / "a.npz", folder / "b.npz")
    return result.verdict, {cause.kind for entry in result.entries for cause in entry.causes}


def plans(slips, counts):
    chosen = [plan for count in counts for plan in combinations(slips, count)]
    return [plan for plan in chosen if len({slips[slip][1] for slip in plan}) == len(plan)]


def check(title, results):
    """Each result has a label, the kinds that were planted and the kinds that were named."""
    planted, found = sum(len(r[1]) for r in results), sum(len(r[1] & r[2]) for r in results)
    print(f"{title}: {found} of {planted} slips named in {len(results)} comparisons")
    print(*(result for result in results if result[1] != result[2]), sep="\n")
    assert [result for result in results if result[2] - result[1]] == []
    assert found >= 0.9 * planted > 0


SETS = [
    pytest.param("first", (1, 2), id="first"),
    pytest.param("second", (1, 2, 3), id="second", marks=pytest.mark.slow(suite="text-diffs")),
]


@pytest.mark.parametrize(("texts", "counts"), SETS)
@pytest.mark.parametrize("tokenizer", ["bert", "gpt2"])
def test_slips_in_token_ids_are_named_and_none_is_invented(csharp, tmp_path, tokenizer, texts, counts):
    slips, every = BERT if tokenizer == "bert" else GPT2, SENTENCES[texts]
    limit, width, pad = (12, 40, 1) if texts == "first" else (16, 64, 3)
    results = []
    for batch, length in [(every, 0), (every[:1], width)] + [(every[2:5], width)] * (texts == "second"):
        settings = {"tokenizer": tokenizer, "limit": limit, "width": length, "pad": pad}
        right = python_batch(batch, length) if tokenizer == "bert" else csharp(batch, **settings)
        assert named(tmp_path, right, csharp(batch, **settings)) == ("agrees", set())
        for plan in plans(slips, counts):
            wrong = csharp(batch, plan, **settings)
            # A slip that another one hides, such as a last token that is cut off anyway, is not there.
            shown = [s for s in plan if csharp(batch, [t for t in plan if t != s], **settings) != wrong]
            sides = [right, wrong][:: (-1) ** len(results)]
            results.append(((len(batch), plan), {slips[s][0] for s in shown}, named(tmp_path, *sides)[1]))
    check(f"{tokenizer}, {texts} set", results)


@pytest.mark.parametrize("tokenizer", ["bert", "gpt2"])
def test_the_ids_of_different_texts_get_no_cause(csharp, tmp_path, tokenizer):
    texts = SENTENCES["first"] + SENTENCES["second"]
    pairs = [([one], [other]) for one, other in zip(texts, texts[1:] + texts[:1], strict=True)]
    pairs += [(texts[:4], texts[4:8]), (texts[:4], texts[:3] + texts[8:9])]
    pairs += [([text], [text.replace(word, "phones", 1)]) for text in texts[1:4:2] for word in text.split()]
    for place, pair in enumerate(pairs):
        sides = [csharp(side, tokenizer=tokenizer, width=40 * (place % 2)) for side in pair]
        assert named(tmp_path, *sides) == ("differs", set()), pair


@pytest.mark.parametrize(("texts", "counts"), SETS)
def test_slips_in_strings_are_named_and_none_is_invented(csharp, texts, counts):
    results = []
    for batch in STRINGS[texts], STRINGS[texts][:1]:
        for plan in plans(TEXT, counts):
            # Half of the texts are decoded and then edited, and the others were edited before saving.
            if len(results) % 2:
                plan = sorted(plan, key=lambda slip: (slip != "BOM", TEXT[slip][0] != "encoding"))
            wrong = csharp(batch, plan)
            shown = [s for s in plan if csharp(batch, [t for t in plan if t != s]) != wrong]
            causes = diffing.explain(*(ir.tensor(np.array(side, object)) for side in (batch, wrong)))
            results.append(
                ((len(batch), plan), {TEXT[s][0] for s in shown}, {cause.kind for cause in causes})
            )
    check(f"strings, {texts} set", results)
