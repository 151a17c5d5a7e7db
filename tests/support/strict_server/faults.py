"""Errors in each provider's own shape and words."""

from tests.support.strict_server.script import Frame, HttpError

MID_STREAM = ("overloaded", "reset", "stall", "early_end", "malformed")
_PROXY_PAGE = "<!DOCTYPE html><html><head><title>Sign in to Guest Wi-Fi</title></head></html>"
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
}


def error(received, status, message, code=None, headers=None):
    if received.protocol == "anthropic":
        kind = _ANTHROPIC_TYPES.get(status, "invalid_request_error")
        body = {"type": "error", "error": {"type": kind, "message": message}}
        if isinstance(code, dict):
            body["error"]["details"] = code
    elif received.protocol == "ollama":
        body = {"error": message}
    elif received.provider == "gemini":
        body = [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]
    else:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    return HttpError(status, body, headers or {})


def in_place_of_stream(received, answer):
    claude = received.protocol == "anthropic"
    wait = {} if answer.retry_after is None else {"retry-after": str(answer.retry_after)}
    match answer.fault:
        case "unauthorized":
            return unauthorized(received)
        case "no_model":
            message = f"The model `{received.model}` does not exist."
            said = f"model: {received.model}" if claude else message
            return error(received, 404, said, "model_not_found")
        case "rate_limit":
            return error(received, 429, "Rate limit reached.", "rate_limit_exceeded", wait)
        case "quota" if claude:
            return error(received, 400, "Your credit balance is too low to access the API.")
        case "quota":
            return error(received, 429, "You exceeded your current quota.", "insufficient_quota")
        case "server_error":
            return error(received, 500, "Internal server error", headers=wait)
        case "html":
            return HttpError(200, _PROXY_PAGE)
        case "overflow":
            return overflow(received, None)
        case "bad_reasoning" if claude:
            return error(received, 400, "Invalid `signature` in `thinking` block")
        case "bad_reasoning" if received.protocol == "chat":
            return error(received, 400, "Corrupted thought signature.")
        case "bad_reasoning":
            message = "The encrypted content could not be verified."
            return error(received, 400, message, "invalid_encrypted_content")
    raise ValueError(f"{answer.fault!r} is not a fault")


def unauthorized(received):
    # Some servers echo the key, which a client must not pass on.
    return error(received, 401, f"Incorrect API key provided: {received.key}", "invalid_api_key")


def overflow(received, window):
    """A scripted overflow has no window to name."""
    tokens = received.tokens
    if received.protocol == "ollama":
        return error(received, 400, "the input length exceeds the context length")
    if received.provider == "llamacpp":
        message = f"request ({tokens} tokens) exceeds the available context size"
        details = {"type": "exceed_context_size_error", "n_prompt_tokens": tokens, "n_ctx": window}
        return HttpError(400, {"error": {"code": 400, "message": message} | details})
    if received.protocol == "anthropic":
        figures = f": {tokens} tokens > {window} maximum" if window else ""
        return error(received, 400, f"prompt is too long{figures}")
    if received.protocol == "responses" or not window:
        message = "Your input exceeds the context window of this model."
        if received.provider != "gemini":
            return error(received, 400, message, "context_length_exceeded")
    if received.provider == "gemini":
        figure = f" ({window})" if window else ""
        message = f"The input token count exceeds the maximum number of tokens allowed{figure}."
        return error(received, 400, message)
    if received.provider == "lmstudio":
        message = f"Cannot truncate prompt with n_keep ({tokens}) >= n_ctx ({window})"
        return HttpError(400, {"error": message})
    wanted = received.max_tokens or 0
    if received.provider == "vllm" and wanted < window:
        # It stops counting one token past the room that the answer leaves.
        message = (
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{wanted} output tokens and your prompt contains at least {window - wanted + 1} "
            f"input tokens, for a total of at least {window + 1} tokens."
        )
        return error(received, 400, message)
    return error(
        received,
        400,
        f"This model's maximum context length is {window} tokens. However, you requested "
        f"{tokens + wanted} tokens ({tokens} in the messages, {wanted} in the completion).",
    )


def overloaded(protocol):
    if protocol == "ollama":
        return Frame({"error": "an error was encountered while running the model: unexpected EOF"})
    if protocol == "anthropic":
        details = {"type": "overloaded_error", "message": "Overloaded"}
        return Frame({"type": "error", "error": details})
    details = {"code": "server_error", "message": "The server is overloaded."}
    if protocol == "chat":
        return Frame({"error": details})
    return Frame({"type": "response.failed", "response": {"status": "failed", "error": details}})
