"""The words that tools use when something has gone wrong, or right."""


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


FAILURE = _words("""
    error errors err fail fails failed failing failure failures fatal panic panicked exception
    traceback abort aborted aborting crash crashed segfault segmentation sigsegv sigabrt sigkill
    critical severe emerg emergency unhandled uncaught killed oomkilled oom deadlock errored
    died halted crashloopbackoff imagepullbackoff errimagepull
    fehler fehlgeschlagen erreur échec errore erro fallo falló fout błąd
    ошибка 错误 失败 エラー 오류 ✗ ✖ ✘ × ✕ ❌ ⨯
""")
TROUBLE = _words("""
    cannot can't couldn't unable missing invalid illegal undefined unresolved unexpected unknown
    unrecognized unrecognised unsupported denied refused rejected forbidden unauthorized timeout
    timed mismatch mismatched conflict conflicts conflicting incompatible corrupt corrupted broken
    bad wrong incorrect violation violations violates exceeded exceeds overflow unreachable
    unavailable undeclared unmet unsatisfied unmerged malformed insufficient exhausted expired
    leak leaked leaks lost nan unhealthy degraded terminated interrupted stalled problem problems
    offenses duplicate doesn't didn't isn't wasn't won't must vulnerability vulnerabilities
    enoent eacces eperm econnrefused econnreset eaddrinuse etimedout enospc enomem evicted
    regression differ differs dumped truncated dropped read-only rollback unbound ambiguous
    corruption overflowed terminate uninitialised uninitialized dubious
""")
WARNING = _words("""
    warning warnings warn deprecated deprecation deprecationwarning warnung avertissement ⚠ ⚠️
    advertencia avviso waarschuwing предупреждение 警告 경고
""")
COMPARISON = _words("""
    expected expect expecting actual received got want wanted assert asserting assertion but left
    right equal equals diff instead should obtained
""")
NEGATION = _words("not no never")
TICKS = _words("ok pass passed ✓ ✔ √")
PASSING = TICKS | _words("passing success successful successfully succeeded xfail")
CHORE = _words("""
    downloading downloaded download installing installed fetching compiling unpacking selecting
    preparing collecting resolving extracting building cloning copying creating cached receiving
    linking checking removing setting using info debug trace skipped skipping generating
""")
ADVICE = _words("hint help note tip please try rerun re-run")
TALLY = _words("""
    passed failed passing failing tests test examples specs suites errors error failures failure
    warnings problems issues offenses assertions skipped total found ran packages files added
    changed imported processed vulnerabilities checks
""")
CLOSING = _words("""
    finished done complete completed summary total successfully success succeeded result results
    built final
""")

# Underscores, slashes, dots and dashes join: `test_error`, `error.c` and `-Werror` are names.
_SEPARATORS = b'\t\n\r\x1b!"#$&()*+,:;<=>?@[\\]^`{|}~'
_UPPER = bytes(range(65, 91))
_FOLD = bytes.maketrans(_SEPARATORS + _UPPER, b" " * len(_SEPARATORS) + _UPPER.lower())


def spaced(text: bytes) -> bytes:
    """Lower-case words between spaces, each at the offset that it had, plus one."""
    return b" " + (text + b" ").translate(_FOLD).replace(b". ", b"  ")
