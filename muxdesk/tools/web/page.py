"""A web page as Markdown."""

import re

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from muxdesk.base.fences import fence_for
from muxdesk.tools.web.long_tables import LAYOUT, NEVER_READ, absolute, with_long_tables_written

# Converting takes about two seconds a megabyte.
MAX_HTML_CHARS = 4_000_000
_XML_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_REFRESH = re.compile(r"""url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-([\w+#]+)")


def as_markdown(html: str, url: str) -> str:
    """The page's main part comes first. Its menus and footer follow, so that no text is lost."""
    # Python's own parser does not know which end tags a page may leave out.
    source = _XML_DECLARATION.sub("", html[:MAX_HTML_CHARS])
    soup = BeautifulSoup(with_long_tables_written(source, url), "lxml")
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    for tag in soup.find_all(NEVER_READ):
        tag.decompose()
    _keep_formulas_as_tex(soup)
    _undo_layout_tables(soup)
    _link_the_refresh(soup)
    _make_links_absolute(soup, url)
    main = soup.find("main") or soup.find(role="main")
    first = _converted(main.extract()) if main else ""
    rest = _converted(soup)
    sections = [
        title and f"Title: {title}",
        first,
        first and rest and "[The rest of the page]",
        rest,
        ""
        if first or rest
        else "[The page has no text. It may need JavaScript, which is not run.]",
    ]
    if len(html) > MAX_HTML_CHARS:
        sections.insert(0, f"[Only the first {MAX_HTML_CHARS:,} characters of HTML were read.]")
    return "\n\n".join(filter(None, sections))


def _keep_formulas_as_tex(soup: BeautifulSoup) -> None:
    """A typeset formula holds its text up to three times, and only the TeX has its structure."""
    for source in soup.find_all("annotation", encoding="application/x-tex"):
        whole = source.find_parent(class_="katex") or source.find_parent("math") or source
        whole.string = f"${source.get_text().strip()}$"


def _link_the_refresh(soup: BeautifulSoup) -> None:
    """Static sites move a page this way."""
    for meta in soup.find_all("meta", content=True):
        target = _REFRESH.search(str(meta["content"]))
        if target and str(meta.get("http-equiv")).lower() == "refresh":
            soup.append(soup.new_tag("a", href=target[1], string="This page redirects here"))


def _undo_layout_tables(soup: BeautifulSoup) -> None:
    """A Markdown cell is one line, which would flatten a whole article or a listing."""
    for table in soup.find_all("table"):
        if table.find(LAYOUT):
            for part in table.find_all(("thead", "tbody", "tr", "td", "th")):
                if part.find_parent("table") is table:
                    part.name = "div"
            table.name = "div"


def _make_links_absolute(soup: BeautifulSoup, url: str) -> None:
    base = soup.find("base", href=True)
    url = absolute(str(base["href"]) if base else "", url) or url
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            tag.attrs.pop("title", None)
            if target := absolute(str(tag.attrs.pop(attribute, "")), url):
                tag[attribute] = target


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Highlighters end a line with an element, where plain listings have a line feed."""
        for end in el.find_all("br"):
            end.replace_with("\n")
        for line in el.find_all("div"):
            if line.find("div") is None and not line.get_text().endswith("\n"):
                line.append("\n")
        code = el.get_text().strip("\n")
        fence = fence_for(code)
        return f"\n\n{fence}{_language(el)}\n{code}\n{fence}\n\n" if code else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        cell: str = super().convert_td(el, text.replace("|", "\\|"), parent_tags)  # type: ignore[misc]
        return cell

    convert_th = convert_td

    def convert_written_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n{el.get_text()}\n\n"

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Or 2 to the 31st would read as 231."""
        return f"^{text}" if text.strip() else text


def _converted(tag: Tag) -> str:
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        # The model searches and quotes this text, so `snake_case` must stay as it is.
        escape_underscores=False,
        escape_asterisks=False,
        table_infer_header=True,
    )
    try:
        text: str = converter.convert_soup(tag)
    except RecursionError:
        text = tag.get_text("\n")
    return text.strip()


def _language(pre: Tag) -> str:
    classes = (tag.get_attribute_list("class") for tag in (pre.code, pre, pre.parent) if tag)
    found = _LANGUAGE.search(" ".join(name or "" for names in classes for name in names))
    return found[1] if found else ""
