import pytest

from muxdesk.tools.read_only import script_only_reads

READS = r"""
git status --short
git --no-pager log --oneline -5 -- src
git -C src diff --stat HEAD~1
git diff --text
git show HEAD@{1}:a.py
git branch -a
git branch --list 'fix/*'
git branch --contains HEAD
git tag
git remote -v
git stash list
git reflog
git grep -n name
rg -n 'def \w+$' src --glob '*.py' | head -20
rg --pretty name
grep -rn name src --include=*.py
grep -n "^a$" a.py; rg "(a$|b$)"; grep "a$\|b" a.py
grep -rn name src/*.py 2>/dev/null | sort | uniq -c | sort -rn
ls -la; pwd && wc -l *.py
cd src && cat a.py
sed -n '1,40p' a.py
sed -n 10,+5p a.py
sed -n '/^def /,/^$/p' a.py
sed -n -e 1p -e '$p' a.py
sed -n '5{p;q}' a.py
sed -E 's/[a-z]+/w/g; s|a/b|e|' a.py
nl -ba a.py | sed -n '1,9p;20,30p'
find . -name '*.py' -not -path './.git/*'
uniq -c a
jq .name package.json
echo $HOME
"""
CHANGES = r"""
git log --output=x
git log --outp x
git diff --ext-diff
git grep -Ovim name
git -c core.pager=x log
git --git-dir=x status
git --exec-path=. status
git branch new
git branch -D old
git branch -a --delete old
git branch --sort=name new
git tag v1
git remote add a b
git remote show origin
git stash
git stash -m list
git reflog expire --all
git checkout .
git
rg --pre ./x name
rg --pre=./x name
rg name $X
rg name "$X"
rg name "$(ls)"
rg name --p*
rg name --pre=*
rg name {--pre,x}
sed -i s/a/b/ x
sed -ni p x
sed s/a/b/ x --in-place
sed -n 'w x' y
sed -n '1p;w x' y
sed 's/a/b/w x' y
sed 's/a/b/e' y
sed 's/[/]/b/;p/w x' y
sed '1e ls' y
sed '1r x' y
sed -f script y
sed -e p -e 'w x' y
sed 'w a.txt' -e p
sed -n 'w a.txt' -ne p x
grep -rS name .
uniq a -c
sort -o x y
sort -ro x y
sort --out=x y
sort --compress-program=x y
uniq a b
uniq - b
tree -o x
find . -delete
find . -exec ls {} +
find . -fprint x
fd -x ls
awk 1 x
cat x > y
cat $(ls)
ls | tee x
ls | xargs rm
./ls
$X
X=1 ls
ls &
pytest
"""


@pytest.mark.parametrize("script", READS.strip().splitlines())
def test_everyday_reads_are_recognised(script):
    assert script_only_reads(script)


@pytest.mark.parametrize("script", CHANGES.strip().splitlines())
def test_whatever_could_write_or_run_something_is_no_read(script):
    assert not script_only_reads(script)
