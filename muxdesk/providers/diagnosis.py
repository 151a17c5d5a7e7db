"""Turns whatever went wrong into a kind, advice, and whether another try can help."""

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from muxdesk.conversation.failures import FailureKind
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import count, dig, objects, text
from muxdesk.providers.meanings import Cause, any_of, meaning_of
from muxdesk.providers.waits import named_wait, until_reset

_WINDOW = any_of(
    r"> (\d+) maximum|context limit: \d+ \+ \d+ > (\d+)|tokens allowed \((\d+)\)",
    r"(?:n_ctx|max_model_len|max_seq_len)\W{1,3}(\d+)|must be <= (\d+)|should be \[1, (\d+)\]",
    r"(?:(?:context|prompt|model) (?:length|size|window)|token limit)"
    r"(?: is| of only| of|:)? \(?(\d+)",
    r"limit (?:is|of) (\d+) tokens(?! per)",
)
_KEY_SHAPED = re.compile(r"\b(sk-|AIza)[\w*.-]{12,}")
_BLOCK_PATH = re.compile(r"(?:messages|input)[.\[]\d+\]?\.content[.\[]\d+(?:\.content\.\d+)?")
_FAULT_LISTS = ("errors", "issues", "detail", "details")
_MAX_QUOTE_CHARS = 500
_LEAST_SECRET_CHARS = 6
_LEAST_WINDOW = 256


class Diagnosis:
    """For one provider and key. Nothing that leaves it holds the key."""

    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self._endpoint = endpoint
        self._key = key
        self._title = endpoint.info.title
        self._where = f"{self._title} at {endpoint.info.base_url}"

    def of_response(
        self, status: int, body: object, headers: Mapping[str, str], model: str = ""
    ) -> ProviderError:
        """An error that came as an event has the status 200."""
        if 300 <= status < 400:
            target = self._quote(headers.get("location", "").partition("?")[0])
            advice = "If that is the API's address, make it the base URL."
            return ProviderError(
                "setup", f"{self._where} redirects to {target}. {advice}", cause="no_api"
            )
        is_page = isinstance(body, str) and body.lstrip().startswith("<")
        if is_page and status < 500 and status not in (404, 405, 408, 413, 429):
            return self.of_page(str(body))
        details = _details(body)
        said = self._quote(_page_title(str(body)) if is_page else _message(details))
        status = count(details, "code") or status if status == 200 else status
        wait = named_wait(headers, body, said)
        kind, cause = meaning_of(
            status,
            _codes(details),
            said,
            about_a_model=bool(model) and not is_page,
            names_a_wait=wait is not None,
        )
        if kind == "rate_limit" and wait is None:
            wait = until_reset(headers)
        what, advice = self._explain_cause(cause, model) or self._explain(kind, status, model)
        transient = kind in ("rate_limit", "server") and status != 501
        quoted = f": {said.rstrip('.')}" if said else ""
        code = f" (HTTP {status})" if status != 200 else ""
        paths = dig(details, "details", "paths")
        return ProviderError(
            kind,
            f"{what}{code}{quoted}. {advice}",
            retryable=transient and headers.get("x-should-retry") != "false",
            retry_after=wait,
            context_window=_window(details, said) if kind == "overflow" else None,
            said=said,
            cause=cause,
            status=status,
            param=text(details, "param"),
            paths=(*map(str, paths if isinstance(paths, list) else ()), *_BLOCK_PATH.findall(said)),
        )

    def of_page(self, page: str) -> ProviderError:
        title = self._quote(_page_title(page))
        return self.not_the_api(f"a web page (“{title}”)" if title else "a web page")

    def not_the_api(self, what: str) -> ProviderError:
        advice = (
            "Check the base URL and protocol, and whether a proxy or a login page is in the way."
        )
        return ProviderError("bad_response", f"{self._where} answered with {what}. {advice}")

    def of_transport(self, error: BaseException, stall_secs: float) -> ProviderError:
        causes = list(_causes(error))
        names = {type(cause).__name__ for cause in causes}
        reason = self._quote(next((str(each) for each in reversed(causes) if str(each)), ""))
        retryable, refused = True, False
        if "ReadTimeout" in names:
            message = (
                f"{self._title} sent nothing for {stall_secs:g} s. Try again, "
                "or raise network.stall_secs if this model is that slow."
            )
        elif "SSLCertVerificationError" in names or "WRONG_VERSION_NUMBER" in reason:
            retryable = False
            message = (
                f"There is no secure connection to {self._where}: {reason}. Check the base URL; "
                "behind a proxy with its own certificate, add that to the system's store, "
                "or name its file in REQUESTS_CA_BUNDLE."
            )
        elif "ConnectError" in names and self._endpoint.address.loopback:
            retryable, refused = False, True
            command = self._endpoint.preset.start_command
            start = f"Start it with `{command}`" if command else "Start the server"
            message = f"Nothing answers for {self._where}. {start}, or correct the base URL."
        elif names & {"ConnectError", "ConnectTimeout", "ProxyError"}:
            message = (
                f"Cannot reach {self._where}: {reason or 'the connection timed out'}. "
                "Check your network, proxy and base URL."
            )
        else:
            message = f"The connection to {self._title} broke. Check your network and try again."
        cause: Cause = "unreachable" if refused else ""
        return ProviderError("network", message, retryable=retryable, cause=cause)

    def of_stream(self, kind: FailureKind, what: str) -> ProviderError:
        message = f"{self._title} {what}. Try again, or choose another model."
        return ProviderError(kind, message, retryable=True)

    def of_garbled(self, model: str, what: str) -> ProviderError:
        advice = "Try again, or choose another model."
        if self._endpoint.info.local:
            advice += " If it goes on, check the server's chat template and tool parser."
        message = f"{model} {self._quote(what)}. {advice}"
        return ProviderError("bad_response", message, retryable=True, cause="garbled")

    def of_lost_call(self, model: str, what: str) -> ProviderError:
        """The same request would go the same way. The turn tells the model `what` it did."""
        message = str(self.of_garbled(model, what))
        return ProviderError("bad_response", message, said=self._quote(what), cause="lost_call")

    def _explain_cause(self, cause: Cause, model: str) -> tuple[str, str] | None:
        title = self._title
        explanations = {
            "workspace": (
                f"{title} needs to know which workspace this key should use",
                "Enter the workspace ID in Settings, under Providers, or make a key that belongs "
                "to one workspace.",
            ),
            "daily": (
                f"Today's quota for {model or title} is used up",
                "Try again tomorrow, raise the quota, or choose another model.",
            ),
            "capped": (
                f"Your {title} account has reached its spending limit",
                "Raise the limit, or use another provider.",
            ),
            "policy": (f"{title} blocked this request", "Reword it, or choose another model."),
            "misaligned": (
                f"{title} stopped this turn over what the model was doing",
                "Review its commands and changes before you go on.",
            ),
            "memory": (
                f"{title} has too little memory for {model or 'this model'} and its window",
                "Close other programs, choose a smaller model, or set a smaller context_window "
                "for it in models.toml (Settings, under Models).",
            ),
            "retention": (
                f"Your {title} account's data retention setting rules out {model or 'this model'}",
                "Have its administrator allow retention, or choose a model that needs none, "
                "such as Claude Opus 5.5.",
            ),
            "no_tools": (
                f"{model} cannot use tools on {title}",
                "Choose another model, or set the session's access to Chat only.",
            ),
            "blind": (f"{model} cannot see images", "Try again, and they will be left out."),
            "media": (
                f"{title} could not read an image or a document",
                "Edit the message to remove it, or choose another model.",
            ),
        }
        return explanations.get(cause)

    def _explain(self, kind: FailureKind, status: int, model: str) -> tuple[str, str]:
        title = self._title
        match kind:
            case "auth" if not self._key:
                return f"{title} wants a key", key_advice(self._endpoint)
            case "auth" if status == 403:
                advice = "Check that the key is right, and may use this model from where you are."
                return f"{title} refused access", advice
            case "auth" if self._key == self._endpoint.environment_key:
                return f"{title} refused the key", f"Correct {self._endpoint.info.key_env}."
            case "auth":
                return f"{title} refused the key", "Check it in Settings, under Providers."
            case "model_not_found":
                pull = self._endpoint.preset_name == "ollama"
                advice = f"Run `ollama pull {model}`" if pull else "Check its name"
                return f"{title} has no model {model}", f"{advice}, or choose another model."
            case "setup":
                return f"There is no such API for {self._where}", "Check the base URL and protocol."
            case "quota":
                return (
                    f"Your {title} account is out of credit",
                    "Add some, or use another provider.",
                )
            case "rate_limit":
                return f"{title} is limiting requests", "Wait a little and try again."
            case "server":
                return f"{title} failed", "Try again in a moment, or choose another model."
            case "overflow":
                advice = "Compact it, or start anew."
                if self._endpoint.preset_name == "ollama":
                    advice += (
                        " If the model can take more, raise its context_window in models.toml."
                    )
                return f"The conversation is too long for {model}", advice
            case "reasoning_rejected":
                return f"{title} rejected earlier reasoning", "Try again, or compact the session."
        return (
            f"{title} rejected the request",
            "Change what it names, compact the chat, or choose another model.",
        )

    def _quote(self, said: str) -> str:
        address = self._endpoint.address
        secrets = [self._key, *(address.login or ())[1:], *(value for _, value in address.query)]
        secrets += [value.rpartition(" ")[2] for value in self._endpoint.headers.values()]
        for secret in secrets:
            if len(secret) >= _LEAST_SECRET_CHARS:
                said = said.replace(secret, "[key]").replace(quote(secret, safe=""), "[key]")
        said = " ".join(_KEY_SHAPED.sub("[key]", said[: 8 * _MAX_QUOTE_CHARS]).split())
        said = said.encode(errors="replace").decode()
        return said if len(said) <= _MAX_QUOTE_CHARS else f"{said[:_MAX_QUOTE_CHARS]}…"


def key_advice(endpoint: Endpoint) -> str:
    variable = f", or set {endpoint.info.key_env}" if endpoint.info.key_env else ""
    return f"Add one in Settings, under Providers{variable}."


def _codes(details: object) -> str:
    """Every machine-readable name that the error has, in any provider's place for one."""
    inner = dig(details, "details")
    found = [
        *(text(details, name) for name in ("type", "code", "status")),
        text(details, "innererror", "code"),
        text(inner, "error_code"),
    ]
    for detail in objects(inner):
        quotas = (text(each, "quotaId") for each in objects(detail.get("violations")))
        found += [text(detail, "reason"), *quotas]
    return " ".join(filter(None, found))


def _details(body: object) -> object:
    # Gemini wraps its error in an array.
    body = body[0] if isinstance(body, list) and body else body
    return dig(body, "error") or body


def _message(details: object) -> str:
    if not isinstance(details, dict):
        return str(details or "")
    # OpenRouter keeps the upstream provider's words apart from its own.
    said = [text(details, "message") or text(details, "detail"), text(details, "metadata", "raw")]
    if not any(said):
        return json.dumps(details)
    # A validator says "Bad request", and lists what is wrong apart.
    faults = [each for name in _FAULT_LISTS for each in objects(details.get(name))]
    faults += [each for inner in faults for each in objects(inner.get("fieldViolations"))]
    said += [json.dumps(each) for each in faults if each.keys() & {"path", "loc", "field", "param"}]
    return ": ".join(filter(None, said))


def _page_title(page: str) -> str:
    title = re.search(r"<title[^<>]{0,100}>([^<]*)", page, re.IGNORECASE)
    return title[1] if title else ""


def _window(details: object, said: str) -> int | None:
    found = _WINDOW.search(re.sub(r"(?<=\d),(?=\d{3})", "", said))
    window = count(details, "n_ctx") or (int(found[found.lastindex or 0]) if found else 0)
    return window if window >= _LEAST_WINDOW else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
