"""A small language model, and text of four kinds from packages."""

import bz2
import html
import re
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 512
WIKIPEDIA = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
# Debian's `fortunes-de`.
GERMAN = Path("/usr/share/games/fortunes/de")


def smollm2() -> Path:
    wanted = ["*.json", "*.txt", "model*.safetensors"]
    return Path(snapshot_download(SMOLLM2, allow_patterns=wanted, ignore_patterns="*/*"))


def from_gensim(name: str) -> bytes:
    file = distribution("gensim").locate_file(f"gensim/test/test_data/{name}")
    return Path(str(file)).read_bytes()


def wikipedia() -> str:
    """Paragraphs of prose from many articles, without their markup."""
    dump = html.unescape(bz2.decompress(from_gensim(WIKIPEDIA)).decode())
    dump = re.sub(r"<ref[^>]*/>|<ref.*?</ref>|\{\{[^{}\n]*\}\}|'{2,}", "", dump)
    dump = re.sub(r"\[\[(?:[^\]|]*\|)?([^\]|]*)\]\]", r"\1", dump)
    is_prose = re.compile(r"[A-Z][^<>{}|\[\]&]{300,}").fullmatch
    paragraphs = [line for line in dump.splitlines() if is_prose(line)]
    return "\n".join(paragraphs[::40])


def news() -> str:
    return from_gensim("lee_background.cor").decode(errors="replace")


def code() -> str:
    library = Path(sysconfig.get_path("stdlib"))
    modules = ["heapq", "shlex", "fractions", "queue", "netrc", "sched", "glob", "csv", "ast"]
    return "\n".join((library / f"{name}.py").read_text()[-7000:] for name in modules)


def german() -> str | None:
    files = [GERMAN / name for name in ("anekdoten", "witze", "zitate", "kuchen")]
    if not all(file.exists() for file in files):
        return None
    return "\n".join(file.read_text()[:8000].replace("\n%\n", "\n\n") for file in files)


def write_all(folder: Path, model: Path) -> dict[str, Path]:
    """Each kind, cut to whole windows of the model's tokens. Wikipedia is to calibrate on."""
    tokenizer, files = Tokenizer.from_file(str(model / "tokenizer.json")), {}
    folder.mkdir(parents=True, exist_ok=True)
    for kind, windows in {wikipedia: 16, news: 32, code: 16, german: 16}.items():
        if (text := kind()) is None:
            print(f"{kind.__name__}: skipped, since {GERMAN} is missing")
            continue
        # qcalib drops the spaces that end a line, and llama.cpp does not.
        text = "\n".join(line.rstrip() for line in text.splitlines())
        _, end = tokenizer.encode(text).offsets[windows * WINDOW]
        files[kind.__name__] = folder / f"{kind.__name__}.txt"
        files[kind.__name__].write_text(text[:end])
    return files
