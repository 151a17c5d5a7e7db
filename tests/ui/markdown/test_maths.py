import pytest

from muxdesk.ui.markdown.document import MarkdownDocument
from muxdesk.ui.markdown.inline import parse_inline
from muxdesk.ui.markdown.maths import tex_of
from muxdesk.ui.markdown.nodes import Maths


def formulas(source):
    styled = parse_inline(source, {})
    return [styled.text[each.start : each.end] for each in styled.spans if each.style == "formula"]


def nodes(source):
    document = MarkdownDocument()
    document.extend(source)
    return [(type(node) is Maths, node.source) for node in document.nodes]


@pytest.mark.parametrize(
    "formula",
    [
        *("$x$", "$2$", "$a_1 * b_2 * c_3$", "$O(n log n)$", "$2x + 1 = 5$", "$|x| < 1$", "$f'$"),
        *(r"$\{a, b\}$", r"$\$5$", r"$x \text{ for all } y$", "$[0, 1)$", "$-1$", "$n!$", "$e^-$"),
        *("$$E = mc^2$$", "$$ a + b $$", r"\(x\)", r"\( a_i \)", r"\[x^2\]", r"\[ x \]", "$ABC$"),
        *(
            r"\(a \\[2pt] b\)",
            "$2 ab$",
            "$*$",
            "$ x $",
            r"$ \alpha + 1 $",
            "$ y = 2x $",
            "$ a_i $",
            r"\(2 mn\)",
        ),
    ],
)
def test_a_formula_keeps_its_source_whatever_stands_around_it(formula):
    for around in ("{}", "so {}, and", "({})", "**{}**", "当{}时", "from $5 to {}."):
        assert formulas(around.format(formula)) == [formula]


@pytest.mark.parametrize(
    "text",
    [
        *("$5 and $10", "$5-$10", "$1,000/$2,000", "between $5.50 or 6$", "5$ or 10$", "US$5,A$"),
        *("$HOME/$USER", "$A$B", "$PATH:$HOME", "${a}${b}", "$(pwd)/$(date)", '"$1" "$@"'),
        *("echo $$ and kill $$", "$? or $!", "$foo->$bar", "$a,$b", "$x.$y", "$1/$#", "$ ls $"),
        *("价格$5，或者$x", "$20/month or ~$200/year", "$5 (about €4, or CA$)", "$i=$((i+1))"),
        *(
            "$HOME and ^a$",
            "$a=$_GET",
            "$5k–$10k",
            "$$$",
            "5 $ = 4 € = 6 $",
            "$ make_all $",
            "$ cd $HOME",
            "$$ vs $$$",
            "$HOME/.$$",
        ),
    ],
)
def test_prices_and_shell_variables_stay_as_they_are(text):
    assert formulas(text) == []
    assert parse_inline(text, {}).text == text


def test_units_ordinals_and_indices_may_touch_a_formula():
    assert formulas(r"the $n$th, 5 $\mu$m, H$_2$O") == ["$n$", r"$\mu$", "$_2$"]


def test_code_escapes_and_windows_paths_are_not_maths():
    assert formulas(r"`$x$` $a `b$` \$x\$ \[1\] \[see this\] s/\(.*\)/x/ $HOME\bin;$PATH") == []


def test_the_lines_of_a_display_are_not_markdown():
    display = "$$\na\n=\n- b \\\\\n+ c\n$$"
    assert nodes(f"So\n{display} holds.\n# x") == [
        (False, "So"),
        (True, display),
        (False, "holds."),
        (False, "x"),
    ]
    assert nodes("1. Step\n   \\[\n   x\n   \\]")[1] == (True, "\\[\nx\n\\]")


def test_a_display_that_never_closes_ends_with_its_paragraph():
    assert nodes("$$\nx\n\n$$ is the shell's id") == [
        (True, "$$\nx"),
        (False, "$$ is the shell's id"),
    ]


def test_a_bare_environment_is_a_display_formula():
    formula = "\\begin{align*}\na &= b \\\\\n- c &= d\n\\end{align*}"
    assert nodes(f"So:\n{formula}\nDone.") == [(False, "So:"), (True, formula), (False, "Done.")]
    assert tex_of(formula) == (formula, True)
