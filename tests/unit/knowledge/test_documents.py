import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from playcall.authoring.folder import read_agent
from playcall.core.errors import DefinitionError
from playcall.knowledge.documents import Document
from playcall.knowledge.passages import MAX_CHARACTERS, passages_of

ANSWER = "Refunds take five days, café included."
MARKDOWN = f"---\ncountry: no\n---\n# Returns\n\nKeep the box.\n\n## Timing\n\n<!-- a note -->\n{ANSWER}\n"
CSV = f'question,answer,country\nHow long do refunds take?,"{ANSWER}",no\nOpen?,From nine.,se\n'
HTML = """<html><head><meta charset="windows-1252"><title>Returns</title><meta name="country" content="no">
<link rel="canonical" href="https://shop.example/r"><style>refunds</style></head><body><nav>refunds take</nav>
<h1>Returns</h1><p>Keep the box.<h2>Timing</h2><div>Re<b>funds</b> take
five days, café included.<script>refunds()</script><!-- a note --></div><p hidden>refunds</p>"""


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(300, 300), StreamObject()
        stream.set_data(f"BT /F 12 Tf 10 200 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = names(Font=names(F=font))
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "title", "uri"),
    [
        ("a.md", MARKDOWN, "Returns: Timing", "a.md"),
        ("a.MD", MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"), "Returns: Timing", "a.MD"),
        ("a.txt", f"---\ncountry: [no, dk]\n---\n{ANSWER}".encode("utf-16"), "a", "a.txt"),
        ("a.html", HTML.encode("cp1252"), "Returns: Timing", "https://shop.example/r"),
        ("a.csv", CSV, "How long do refunds take?", "a.csv#row=2"),
        (
            "a.csv",
            f"Our FAQ;;\n\n Question ;ANSWER;Country;\n;;\nHow long?;{ANSWER}; no\n".encode("utf-8-sig"),
            "How long?",
            "a.csv#row=5",
        ),
        ("a.jsonl", f'\n{{"title": "T", "content": "{ANSWER}", "country": "no"}}\n', "T", "a.jsonl#line=2"),
        ("a.jsonl", f'{{"structData": {{"text": "{ANSWER}", "country": ["no"], "uri": "u:1"}}}}', "a", "u:1"),
    ],
)
async def test_every_format_gives_its_text_title_and_metadata(store, name, content, title, uri):
    result = await store({name: content}).search("refunds take", filter='country: ANY("no")')
    assert result == {"answer": ANSWER, "snippets": [{"title": title, "uri": uri, "text": ANSWER}]}


async def test_a_pdf_is_cited_by_page_and_filtered_by_folder(store):
    files = {
        f"{country}/our terms.pdf": pdf("Keep the box.", "Refunds take days.") for country in ("jp", "us")
    }
    found = await store(files, base_url="https://shop.example/kb").uris("refunds", filter='folder: ANY("us")')
    assert found == ["https://shop.example/kb/us/our%20terms.pdf#page=2"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.md", "café au lait".encode("cp1252"), "kb/a.md is not UTF-8"),
        ("a.md", "---\ntitle: a: b\n---\ntext", "front matter that is not YAML"),
        ("a.md", "---\naudience: internal\ntext", "front matter that cannot be read"),
        ("a.md", "---\na: &a [*a]\n---\ntext", "front matter|too much metadata"),
        ("a.md", "---\na: " + "[" * 50_000 + "\n---\ntext", "too much front matter"),
        ("a.md", "---\na: " + "[" * 7900 + "\n---\ntext", "front matter"),
        ("a.csv", "name,price\nkettle,5", "no `question` and `answer` columns"),
        ("a.csv", "question,answer\nWhen?,Soon, we hope", "row 2, has more cells"),
        ("a.csv", 'question,answer\nWhen?,"Soon\nWhere?,Here', "is not CSV"),
        ("a.jsonl", '{"text": "a"}\n[1]', "line 2, is not a JSON object"),
        ("a.jsonl", '{"name": "a"}', "line 1, has no text"),
        ("a.pdf", b"not a PDF", "cannot be read as a PDF"),
        ("a.pdf", pdf("secret", password="p"), "cannot be read as a PDF"),
        ("a.png", b"", "holds no documents"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_named_with_a_fix(store, name, content, cause):
    with pytest.raises(DefinitionError, match=cause) as raised:
        store({name: content})
    assert raised.value.mend


def cut(format, text):
    return [passage.text for passage in passages_of(Document("a", "", format, text.encode(), {}))]


def test_each_part_of_a_long_table_keeps_the_head():
    head, rows = "| Plan | Fee |\n|---|---|\n", [f"| plan {n} | {n} euros |" for n in range(200)]
    parts = cut("markdown", "# Fees\n\n" + head + "\n".join(rows))
    assert len(parts) > 1
    assert all(part.startswith(head) for part in parts)
    assert [row for part in parts for row in part.splitlines()[2:]] == rows


def test_an_html_table_is_read_by_row():
    assert cut("html", "<table><tr><th>Plan</th> <th>Fee<tr><td>Gold<td>5</table>") == [
        "Plan | Fee\n\nGold | 5"
    ]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "word ", "End. ", "字", "。", "\n", "\n\n"]), st.integers(1, 1500))
    )
)
def test_cutting_loses_nothing_and_keeps_passages_short(runs):
    text = "".join(piece * times for piece, times in runs)
    parts = cut("text", text)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part) <= MAX_CHARACTERS for part in parts)


@pytest.fixture
def agent(tmp_path):
    def read(documents, files):
        for name, text in {
            "agent.yaml": "name: shop\nstart: help",
            "playbooks/help.yaml": "goal: Answer questions.\ntools: [kb]",
            "tools/kb.yaml": f"documents: {documents}",
            **files,
        }.items():
            (path := tmp_path / "agent" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return read_agent(tmp_path / "agent")

    return read


def test_documents_travel_in_the_release(agent):
    report = agent("../kb/", dict.fromkeys(["kb/jp/a.md", "kb/.draft.md", "kb/a.png", "kb/b.docx"], "Text."))
    assert sorted(path for path in report.release.files if path.startswith("kb/")) == [
        "kb/b.docx",
        "kb/jp/a.md",
    ]
    assert any("kb/b.docx is not searched" in str(warning) for warning in report.warnings)


def test_a_store_can_be_one_file(agent):
    assert agent("../faq.csv", {"faq.csv": CSV}).release.actions["kb"]["kb"].search


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ("../..", "outside"),
        ("..", "whole agent folder"),
        ("../nowhere", "no file nowhere"),
        ("../kb", "outside"),
    ],
)
def test_documents_come_from_inside_the_agent_folder(agent, tmp_path, documents, cause):
    (tmp_path / "agent" / "kb").mkdir(parents=True)
    (tmp_path / "private.md").write_text("Private.")
    (tmp_path / "agent" / "kb" / "link.md").symlink_to(tmp_path / "private.md")
    assert cause in str(agent(documents, {}).errors[0])
