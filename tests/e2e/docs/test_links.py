"""The manual's links lead somewhere, and what it names exists."""

import re

from tests.support.manual import PAGES, ROOT, prose, spans, text


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in found if "://" not in link]


def test_links_lead_to_pages_and_headings_that_exist():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {link}")
    assert not broken, "\n".join(broken)


def test_the_contents_list_every_page():
    assert set(PAGES) - {f"docs/{link}" for link in links("docs/README.md")} == {
        "README.md",
        "docs/README.md",
    }


def test_the_pages_that_source_files_name_exist():
    files = [path for folder in ("playcall", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")]
    texts = (path.read_text("utf-8") for path in files)
    named = {page for each in texts for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", each)}
    assert named - set(PAGES) == set()


def test_the_benchmarks_and_source_files_that_are_named_exist():
    named = {
        path.replace(".", "/") if module else path
        for page in PAGES
        for module, path in re.findall(r"python (-m )?(benchmarks[\w./]+)", text(page))
    }
    named |= {
        span
        for page in PAGES
        for span in spans(page)
        if re.fullmatch(r"(playcall|benchmarks|tests/(unit|integration|e2e|support))/[\w/]*(\.\w+|/)", span)
    }
    assert len(named) > 10
    assert [path for path in named if not ((ROOT / path).exists() or (ROOT / f"{path}.py").exists())] == []
