import pytest

from muxdesk.tools.web.page import as_markdown

PAGE = """<!doctype html><title> The  docs </title><base href="/v2/"><style>p {}</style>
<nav><a href="#top">Menu</a></nav><script>track()</script>
<main><h1>Set up</h1><p>Call <code>do_it(*a)</code>, see <a href="api.html" title="t">my_api</a>.
<img alt="Plot" src="data:image/png;base64,AAAA"></p>
<div class="highlight-python"><pre>if a &lt; b:\n    go()</pre></div>
<table><tr><td>k</td><td>v</td></tr><tr><td>1</td><td>2</td></tr></table></main>"""


def test_the_main_part_comes_first_with_its_code_links_and_tables():
    assert as_markdown(PAGE, "https://example.com/a/b") == (
        "Title: The docs\n\n# Set up\n\n"
        "Call `do_it(*a)`, see [my_api](https://example.com/v2/api.html).\n![Plot]()\n\n"
        "```python\nif a < b:\n    go()\n```\n\n| k | v |\n| --- | --- |\n| 1 | 2 |\n\n"
        "[The rest of the page]\n\nMenu"
    )


def test_a_page_that_is_empty_or_nested_without_end_still_gives_an_answer():
    assert "JavaScript" in as_markdown("<div id=app></div><script>go()</script>", "http://a")
    assert as_markdown("<div>" * 1200 + "deep", "http://a") == "deep"


def test_a_table_that_lays_out_the_page_keeps_the_lines_inside_it():
    inner = "<table><tr><th>k</th></tr><tr><td>1</td></tr></table>"
    html = f"<?xml version='1.0'?><table><tr><td><pre>a\nb</pre>{inner}</td></tr></table>"
    assert as_markdown(html, "http://a") == "```\na\nb\n```\n\n| k |\n| --- |\n| 1 |"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<ul><li>a<li>b</ul><p>c<p>d", "- a\n- b\n\nc\n\nd"),
        (
            "<table><tr><th>k<th>v<tr><td>a<td><code>str | None</code></table>",
            "| k | v |\n| --- | --- |\n| a | `str \\| None` |",
        ),
        ("<pre><span>a<br></span><span>  b<br></span></pre>", "```\na\n  b\n```"),
        ("<pre><code><div>a</div><div></div><div>  b</div></code></pre>", "```\na\n\n  b\n```"),
        ("<pre>```sh\nls\n```</pre>", "````\n```sh\nls\n```\n````"),
        ("<p>Up to 2<sup>31</sup> rows", "Up to 2^31 rows"),
        (
            '<p>So <span class="katex"><math><mi>x</mi><mn>2</mn><annotation '
            'encoding="application/x-tex">x^2</annotation></math><span>x2</span></span>.',
            "So $x^2$.",
        ),
        (
            '<meta http-equiv="Refresh" content="0; URL=../new/">',
            "[This page redirects here](http://a/new/)",
        ),
    ],
)
def test_pages_as_minifiers_and_site_generators_write_them(html, markdown):
    assert as_markdown(html, "http://a/old/") == markdown


def test_a_long_table_reads_as_a_short_one_does():
    head = "<base href='/v2/'><p>Before<table><caption>Sizes</caption><thead><tr><th>k<th>v<th>w"
    head += "<tbody>"
    row = (
        "<tr><td><a href='a.html'>a <b>b</b></a><!-- c --><script>x</script>"
        "<td colspan=2><code>é | &lt;i&gt;</code><br>2<sup>31</sup> <img alt=yes src=y.png>"
    )
    short, long = (as_markdown(f"{head}{row * n}</table>After", "http://a") for n in (1, 1500))
    line = "| [a **b**](http://a/v2/a.html) | `é \\| <i>` 2^31 yes | |\n"
    assert line in short
    assert long == short.replace(line, line * 1500)
