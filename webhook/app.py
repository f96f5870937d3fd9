"""The Flask app: routes, limits and errors."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus

import flask
import msgspec
from prometheus_client import Counter, Histogram
from werkzeug import exceptions

from koord.api.meta import Json, decode
from koord.kube.errors import KubeError
from koord.runtime.health import Health
from webhook.handlers import Handlers
from webhook.review import Request, Review

log = logging.getLogger(__name__)

# The API server takes objects of 3 MiB, and a review holds two.
MAX_REVIEW_BYTES = 8 * 2**20
REVIEWS = Counter("koord_webhook_reviews", "Admission requests.", ["path", "result"])
SECONDS = Histogram(
    "koord_webhook_review_seconds",
    "Time spent on an admission request.",
    ["path"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)


def create_app(handlers: Handlers, health: Health) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REVIEW_BYTES
    for path, handler in (("/mutate-pod", handlers.mutate_pod), ("/validate-profile", handlers.validate_profile)):
        app.add_url_rule(path, path, _admission_view(path, handler, health), methods=["POST"])
    # These are on the TLS port too, so that a probe can prove that handshakes work.
    app.add_url_rule("/healthz", "healthz", lambda: _text(*health.healthz()))
    app.add_url_rule("/readyz", "readyz", lambda: _text(*health.readyz()))
    app.register_error_handler(exceptions.HTTPException, lambda error: _text(f"{error.description}\n", error.code))
    return app


def _text(text: str, status: int) -> flask.Response:
    return flask.Response(text, status, mimetype="text/plain")


def _admission_view(path: str, handler: Callable[[Request], Json], health: Health) -> Callable[[], flask.Response]:
    def view() -> flask.Response:
        started, result = time.perf_counter(), "error"
        try:
            body = flask.request.get_data(cache=False)
            if (state := health.readyz())[1] != HTTPStatus.OK:  # An empty cache would match no profile.
                raise exceptions.ServiceUnavailable(state[0].strip())
            review = decode(body, Review)
            response = handler(review.request)
            result = "denied" if not response["allowed"] else "patched" if "patch" in response else "allowed"
            return flask.Response(review.answer(response), mimetype="application/json")
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            result = "malformed"
            raise exceptions.BadRequest(f"not a valid AdmissionReview: {error}") from None
        except KubeError as error:
            log.warning("cannot decide", extra={"path": path, "error": error})
            raise exceptions.ServiceUnavailable(str(error)) from None
        finally:
            REVIEWS.labels(path, result).inc()
            SECONDS.labels(path).observe(time.perf_counter() - started)

    return view
