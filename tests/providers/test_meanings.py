"""Errors in the words and codes of many servers, and the waits that they name."""

import pytest

from muxdesk.providers.diagnosis import Diagnosis
from muxdesk.providers.endpoints import resolve_endpoints
from muxdesk.providers.retries import RetryPolicy


def diagnose(status, error, headers=()):
    error = {"message": error} if isinstance(error, str) else error
    return Diagnosis(resolve_endpoints({})["vllm"], "").of_response(
        status, {"error": error}, dict(headers), "a"
    )


@pytest.mark.parametrize("status", [200, 400, 500])
@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)", 4096),
        ("the prompt is longer than the context length currently available", None),
        ("Your request exceeded model token limit: 262144 (requested: 291351)", 262_144),
        ("Range of input length should be [1, 30720]", 30_720),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens", 4096),
        ("Input tokens exceed the configured limit of 272,000 tokens", 272_000),
        ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum", None),
        ("Please reduce the length of the messages or completion.", None),
        ("Input is too long for requested model.", None),
        ("Context size has been exceeded.", None),
        ("Request too large for a on tokens per min (TPM): Limit 30000, Requested 45000", None),
        ("The request is too large: it is over the limit of 33554432 bytes", None),
        ("This model supports at most 8192 tokens; you sent 9000.", None),
        ("prompt has 9000 tokens but the model only supports 8192", None),
        ("Token count 9000 is above the limit of 8192", None),
        ("total tokens 9000 > 8192", None),
        ("The conversation doesn't fit in the model's context.", None),
        ("Context limit reached", None),
        ("Please shorten your prompt", None),
        ("Message too long", None),
        ({"code": "prompt_too_long"}, None),
        ({"code": "ContextWindowExceededError"}, None),
        ("输入长度超过模型上限", None),
    ],
)
def test_an_overflow_is_known_in_any_wording(status, said, window):
    error = diagnose(status, said)
    assert (error.failure.kind, error.context_window, error.retryable) == (
        "overflow",
        window,
        False,
    )


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (500, "context deadline exceeded", "server"),
        (504, "The request took too long", "server"),
        (503, "Maximum concurrent requests exceeded", "server"),
        (503, "Request queue is too long", "server"),
        (500, "CUDA error: failed to allocate image buffer", "server"),
        (400, {"type": "ThrottlingException", "message": "Too many tokens"}, "rate_limit"),
        (200, "You exceeded your tokens per minute quota", "rate_limit"),
        (429, "Over 30 requests per minute. Upgrade for higher usage limits.", "rate_limit"),
        (429, "Try again in 20s, or raise your monthly limit.", "rate_limit"),
        (400, "Invalid request: tool description too long", "rejected"),
        (400, "Invalid input: max_tokens exceeds 4096", "rejected"),
        (429, "Tokens per minute limit exceeded", "rate_limit"),
        (400, "max_tokens: 200000 > 128000, which exceeds the allowed output tokens", "rejected"),
        (400, "messages.0.content.1: image exceeds 5 MB maximum", "rejected"),
        (400, "Invalid 'messages[2].tool_calls[0].id': string too long.", "rejected"),
    ],
)
def test_other_limits_are_no_overflow(status, said, kind):
    assert diagnose(status, said).failure.kind == kind


def quota_failure(quota):
    return [{"violations": [{"quotaId": quota}]}, {"retryDelay": "45s"}]


@pytest.mark.parametrize(
    ("status", "fields", "kind", "advice"),
    [
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "quota", "limit"),
        (429, {"code": "project_spend_limit_exceeded"}, "quota", "Raise the limit"),
        (429, {"code": "credit_balance_exhausted"}, "quota", "out of credit"),
        (429, {"details": quota_failure("RequestsPerDayPerProject-FreeTier")}, "quota", "tomorrow"),
        (429, {"message": "Rate limit exceeded: free-models-per-day"}, "quota", "tomorrow"),
        (429, {"message": "Your balance is too low. Please top up."}, "quota", "out of credit"),
        (429, {"message": "Weekly usage limit reached"}, "quota", "Raise the limit"),
        (500, {"message": "model 'a' not found"}, "model_not_found", "Check its name"),
        (400, {"message": "Tool use is unavailable"}, "rejected", "Chat only"),
        (400, {"message": "This model is text-only"}, "rejected", "cannot see images"),
        (400, {"message": "Malformed image_url"}, "rejected", "could not read an image"),
        (403, {"code": "misalignment_policy_violation"}, "rejected", "Review its commands"),
        (200, {"code": "bio_policy"}, "rejected", "Reword"),
        (200, {"code": "image_too_large"}, "rejected", "image"),
        (200, {"code": "data_residency_mismatch"}, "rejected", "Change what it names"),
        (404, {"code": "DeploymentNotFound"}, "model_not_found", "Check its name"),
        (404, {"message": "No endpoints found that support tool use."}, "rejected", "Chat only"),
        (400, {"message": "anthropic-workspace-id is required"}, "setup", "workspace ID"),
    ],
)
def test_what_cannot_succeed_is_final_and_names_the_way_out(status, fields, kind, advice):
    error = diagnose(status, {"message": "No", **fields})
    assert (error.failure.kind, error.retryable) == (kind, False)
    assert advice in str(error)


@pytest.mark.parametrize(
    ("status", "error", "seconds"),
    [
        (429, {"details": quota_failure("RequestsPerMinutePerProject")}, 45),
        (200, {"code": "rate_limit_exceeded", "message": "Please try again in 30s."}, 30),
        (429, "Limit of tokens per day reached. Please try again in 1m26.5s. Need more?", 86.5),
        (429, "Please try again in 250ms", 0.25),
        (429, "Please retry after 6 seconds.", 6),
        (429, "Retry after: 7 seconds", 7),
        (429, "Please try again in 1 minute and 5 seconds", 65),
        (429, "Wait at least 30 more seconds", 30),
        (429, {"details": {"retry_after_ms": 5000}}, 5),
        (429, {"details": [{"retry_delay": {"seconds": 5}}]}, 5),
        (503, "Busy. Wait 2 minutes", 120),
        (429, {"metadata": {"retry_after_seconds": 7}}, 7),
    ],
)
def test_a_wait_in_the_body_is_honoured(status, error, seconds):
    diagnosed = diagnose(status, error)
    assert diagnosed.retryable and RetryPolicy().wait_after(diagnosed, 1) == seconds


@pytest.mark.parametrize(
    ("status", "limits", "seconds"),
    [
        (429, {"-tokens": ("0", "6.5s"), "-requests": ("12", "4h")}, 6.5),
        (429, {"": ("0", "1800000009000")}, 9),
        (429, {"-tokens": ("12", "6s")}, None),
        (500, {"-tokens": ("0", "6s")}, None),
    ],
)
def test_a_used_up_limit_is_waited_out(monkeypatch, status, limits, seconds):
    monkeypatch.setattr("time.time", lambda: 1_800_000_000)
    headers = {
        f"x-ratelimit-{what}{limit}": value
        for limit, values in limits.items()
        for what, value in zip(("remaining", "reset"), values, strict=True)
    }
    assert diagnose(status, "No", headers).retry_after == seconds


def test_the_default_waits_outlast_a_limit_for_a_minute(monkeypatch):
    monkeypatch.setattr("random.uniform", lambda least, most: least)
    error, policy = diagnose(429, "Slow down"), RetryPolicy()
    assert sum(policy.wait_after(error, n) for n in range(1, policy.attempts_for(error))) >= 60
