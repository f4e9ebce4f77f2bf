"""Django settings, all from the environment. docs/operating.md lists the variables."""

import math
import os
import re
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from agentops.home import home_folder, secret_key
from agentops.mail_settings import mail_settings
from agentops.store_settings import store_settings

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout keeps them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent


def _positive(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ImproperlyConfigured(f"{name} must be a number above 0, not {text!r}.")


def _provider_calls(text: str) -> dict[str, int]:
    """By endpoint; the empty name stands for each of the others."""
    found = [re.fullmatch(r"(?:([a-z0-9_-]{1,64})=)?([0-9]{1,4})", part) for part in text.replace(",", " ").split()]
    if not all(found):
        raise ImproperlyConfigured(
            f"AGENTOPS_PROVIDER_CALLS takes numbers below 10000, as in 50 or 50,spare=10, not {text!r:.80}."
        )
    return {one[1] or "": int(one[2]) for one in found if one}


AGENTOPS_HOME = home_folder()
AGENTOPS_LEASE_SECONDS = _positive("AGENTOPS_LEASE_SECONDS", 30)
AGENTOPS_BACKOFF_SECONDS = _positive("AGENTOPS_BACKOFF_SECONDS", 0.5)
# How long the stand-in model takes over a reply in a server or worker: slow enough to watch.
AGENTOPS_STAND_IN_SECONDS = _positive("AGENTOPS_STAND_IN_SECONDS", 0.7)
AGENTOPS_API_REQUESTS_A_MINUTE = _positive("AGENTOPS_API_REQUESTS_A_MINUTE", 3000)
AGENTOPS_STORAGE_USD_A_GB_MONTH = _positive("AGENTOPS_STORAGE_USD_A_GB_MONTH", 0.023)
AGENTOPS_VOCABULARY_DIR = Path(os.environ.get("AGENTOPS_VOCABULARY_DIR") or AGENTOPS_HOME / "vocabulary").expanduser()
AGENTOPS_SIGNING_KEY_FILE = os.environ.get("AGENTOPS_SIGNING_KEY_FILE", "")
AGENTOPS_SIGNING_KEY = os.environ.get("AGENTOPS_SIGNING_KEY", "").strip()
if AGENTOPS_SIGNING_KEY and (AGENTOPS_SIGNING_KEY_FILE or not re.fullmatch("[0-9a-fA-F]{64}", AGENTOPS_SIGNING_KEY)):
    raise ImproperlyConfigured("AGENTOPS_SIGNING_KEY must be 64 hex digits, with no AGENTOPS_SIGNING_KEY_FILE set.")
AGENTOPS_SEAL_DIR = os.environ.get("AGENTOPS_SEAL_DIR", "")
AGENTOPS_SEAL_SECONDS = _positive("AGENTOPS_SEAL_SECONDS", 3600)
AGENTOPS_ENDPOINTS = {
    "default": "runs.engine.endpoints.from_environment",
    "stand-in": "agentops.demo.endpoint.stand_in",
}
AGENTOPS_PUBLIC_URL = os.environ.get("AGENTOPS_PUBLIC_URL", "").rstrip("/")
AGENTOPS_GATEWAY_ENDPOINT = os.environ.get("AGENTOPS_GATEWAY_ENDPOINT") or "default"
try:
    AGENTOPS_WEBHOOK_NETWORKS = [
        *map(ip_network, os.environ.get("AGENTOPS_WEBHOOK_NETWORKS", "").replace(",", " ").split())
    ]
except ValueError as _error:
    raise ImproperlyConfigured(f"AGENTOPS_WEBHOOK_NETWORKS lists networks such as 10.1.0.0/16: {_error}.") from None
AGENTOPS_DIGEST_MINUTES = _positive("AGENTOPS_DIGEST_MINUTES", 30)
if AGENTOPS_SMTP_URL := os.environ.get("AGENTOPS_SMTP_URL", ""):
    globals().update(mail_settings(AGENTOPS_SMTP_URL, os.environ.get("AGENTOPS_MAIL_FROM", "")))
AGENTOPS_PROVIDER_CALLS = _provider_calls(os.environ.get("AGENTOPS_PROVIDER_CALLS", ""))
AGENTOPS_STALLED_SECONDS = _positive("AGENTOPS_STALLED_SECONDS", 1200)
if 0 < len(AGENTOPS_METRICS_TOKEN := os.environ.get("AGENTOPS_METRICS_TOKEN", "").strip()) < 32:
    raise ImproperlyConfigured("AGENTOPS_METRICS_TOKEN needs 32 characters or more; `openssl rand -hex 32` makes one.")
REDIS_URL = os.environ.get("REDIS_URL", "")

SECRET_KEY = secret_key()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += [host.strip() for host in os.environ.get("AGENTOPS_ALLOWED_HOSTS", "").split(",") if host.strip()]
if AGENTOPS_PUBLIC_URL:
    _public = urlsplit(AGENTOPS_PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.hostname or "")
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
    if _public.scheme == "https":
        # A proxy ends TLS. Whoever forges its header only keeps their own request from being redirected.
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SECURE_SSL_REDIRECT = True
        SECURE_SSL_HOST = _public.netloc
        SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz)\Z"]
        SECURE_HSTS_SECONDS = 365 * 24 * 3600
        SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

AGENTOPS_OIDC_ISSUER = os.environ.get("AGENTOPS_OIDC_ISSUER", "")
AGENTOPS_OIDC_CLIENT_ID = os.environ.get("AGENTOPS_OIDC_CLIENT_ID", "")
AGENTOPS_OIDC_CLIENT_SECRET = os.environ.get("AGENTOPS_OIDC_CLIENT_SECRET", "")
AGENTOPS_OIDC_NAME = os.environ.get("AGENTOPS_OIDC_NAME") or "single sign-on"
if (_only := os.environ.get("AGENTOPS_OIDC_ONLY") or "0") not in ("0", "1"):
    raise ImproperlyConfigured(f"AGENTOPS_OIDC_ONLY must be 0 or 1, not {_only!r}.")
AGENTOPS_OIDC_ONLY = _only == "1"
if (AGENTOPS_OIDC_ISSUER or AGENTOPS_OIDC_CLIENT_ID or AGENTOPS_OIDC_ONLY) and not (
    AGENTOPS_OIDC_ISSUER and AGENTOPS_OIDC_CLIENT_ID
):
    raise ImproperlyConfigured("Single sign-on needs both AGENTOPS_OIDC_ISSUER and AGENTOPS_OIDC_CLIENT_ID.")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "access",
    "evidence",
    "runs",
    "agentops.web",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "agentops.web.middleware.protect_responses",
    "agentops.web.middleware.StaticFiles",
    "agentops.web.middleware.refuse_unfit_requests",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "agentops.web.middleware.MembersOnly",
    "agentops.web.middleware.ReadsAsTheActor",
]
ROOT_URLCONF = "agentops.web.urls"
ASGI_APPLICATION = "agentops.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "agentops.web.pages.accounts.sso_settings",
                "agentops.web.pages.holds.holds_banner",
                "agentops.web.pages.budgets.budget_banner",
            ],
            "builtins": [
                "django.templatetags.static",
                *(f"agentops.web.templatetags.{name}" for name in ("display", "labels")),
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
STORAGES = {
    "default": store_settings(AGENTOPS_HOME),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}


def _database() -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL")
    database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": AGENTOPS_HOME / "agentops.sqlite3"}
    if url:
        if not url.startswith(("postgres://", "postgresql://", "sqlite://")):
            raise ImproperlyConfigured("DATABASE_URL must look like postgresql://user:password@host/name.")
        try:
            database = dict(dj_database_url.parse(url))
        except ValueError:
            how = "Its port must be a number, and a password needs %2F for /, %3F for ? and %23 for #."
            raise ImproperlyConfigured(f"DATABASE_URL cannot be read. {how}") from None
    options = database.setdefault("OPTIONS", {})
    if "sqlite" in database["ENGINE"]:
        options.update(
            transaction_mode="IMMEDIATE",
            timeout=60,
            init_command="PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
        )
    else:
        from agentops.postgresql.reconnecting import STEADY_RECONNECTING

        database["ENGINE"] = "agentops.postgresql"
        options["pool"] = {"min_size": 1, "max_size": 16, "timeout": 30}
        options["pool"] |= STEADY_RECONNECTING
    return database


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS: dict[str, dict[str, Any]] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if REDIS_URL:
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL]},
    }

CACHES: dict[str, dict[str, Any]] = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
if REDIS_URL:
    CACHES["default"] = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "OPTIONS": {"socket_timeout": 1, "socket_connect_timeout": 1},
    }
REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None}

AUTH_USER_MODEL = "access.User"
LOGIN_URL = "sign-in"
# Cookies ignore ports, so Django's usual names would clash with any other Django site on this host.
SESSION_COOKIE_NAME = "agentops_session"
CSRF_COOKIE_NAME = "agentops_csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "agentops.web.errors.stale_form"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

if (_log_format := os.environ.get("AGENTOPS_LOG_FORMAT") or "text") not in ("text", "json"):
    raise ImproperlyConfigured(f"AGENTOPS_LOG_FORMAT must be text or json, not {_log_format!r}.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"class": "agentops.logs.Screening", "format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"class": "agentops.logs.JsonLines"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("AGENTOPS_LOG_LEVEL", "WARNING").upper()},
    "loggers": {"django.request": {"level": "ERROR"}},
}
