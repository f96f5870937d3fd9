"""The Flask app: routes, limits and errors."""

import logging
import time
from collections.abc import Iterable, Mapping
from functools import cache
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import flask
import msgspec
from prometheus_client import Counter
from werkzeug import exceptions

from certs.serving import PeerSocket
from koord.kube import deep_json
from koord.kube.errors import KubeError
from koord.runtime.health import Health
from webhook.metrics import REVIEWS, SECONDS
from webhook.review import Review
from webhook.routes import Handler

log = logging.getLogger(__name__)

# The API server takes objects of 3 MiB, and a review holds two.
MAX_REVIEW_BYTES = 8 * 2**20
MAX_REVIEW_DEPTH = 200


def create_app(routes: Mapping[str, Handler], health: Health) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    # These are on the TLS port too, so that a probe can prove that handshakes work.
    app.add_url_rule("/healthz", "healthz", lambda: _text(*health.healthz()))
    app.add_url_rule("/readyz", "readyz", lambda: _text(*health.readyz()))
    app.register_error_handler(exceptions.HTTPException, _error_page)
    endpoints = {path: _Endpoint(path, handler, health) for path, handler in routes.items()}
    others = app.wsgi_app

    # Flask's request context takes a third as long as a whole review, and a review has no use for it.
    def reviews_first(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        target: WSGIApplication = endpoints.get(environ["PATH_INFO"], others)
        return target(environ, start_response)

    app.wsgi_app = reviews_first  # type: ignore[method-assign]
    return app


def _text(text: str, status: int | None) -> flask.Response:
    return flask.Response(text, status, mimetype="text/plain")


def _error_page(error: exceptions.HTTPException) -> flask.Response:
    return _text(f"{error.description}\n", error.code)


class _Endpoint:
    def __init__(self, path: str, handler: Handler, health: Health) -> None:
        self._path, self._handler, self._health = path, handler, health
        self._seconds = SECONDS.labels(path)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started, result = time.perf_counter(), "error"
        try:
            result, answer = self._decide(_body(environ))
        except exceptions.HTTPException as error:
            result = "error" if isinstance(error, exceptions.ServiceUnavailable) else "malformed"
            return _error_page(error)(environ, start_response)
        finally:
            _reviews(self._path, result).inc()
            self._seconds.observe(time.perf_counter() - started)
        if isinstance(peer := environ.get("gunicorn.socket"), PeerSocket):
            peer.join_next_two_writes()
        start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(answer)))])
        return [answer]

    def _decide(self, body: bytes) -> tuple[str, bytes]:
        if (state := self._health.readyz())[1] != HTTPStatus.OK:  # An empty cache would match no profile.
            raise exceptions.ServiceUnavailable(state[0].strip())
        try:
            if deep_json.is_deeper(body, MAX_REVIEW_DEPTH):
                raise ValueError(f"it is nested over {MAX_REVIEW_DEPTH} deep")
            review = Review.decode(body)
            response = self._handler(review.request)
            result = "denied" if not response["allowed"] else "patched" if "patch" in response else "allowed"
            return result, review.answer(response)
        except (ValueError, msgspec.MsgspecError) as error:
            raise exceptions.BadRequest(f"not a valid AdmissionReview: {error}") from None
        except KubeError as error:
            log.warning("cannot decide", extra={"path": self._path, "error": error})
            raise exceptions.ServiceUnavailable(str(error)) from None


def _body(environ: WSGIEnvironment) -> bytes:
    if environ["REQUEST_METHOD"] != "POST":
        raise exceptions.MethodNotAllowed(description="send an AdmissionReview with POST")
    length = int(environ.get("CONTENT_LENGTH") or 0)  # gunicorn has checked it. A chunked body has none.
    try:
        body: bytes = b"" if length > MAX_REVIEW_BYTES else environ["wsgi.input"].read(length or MAX_REVIEW_BYTES + 1)
    except OSError as error:
        raise exceptions.BadRequest(f"the body did not arrive: {error}") from None
    if max(length, len(body)) > MAX_REVIEW_BYTES:
        raise exceptions.RequestEntityTooLarge(f"a review may be at most {MAX_REVIEW_BYTES >> 20} MiB")
    return body


@cache
def _reviews(path: str, result: str) -> Counter:
    return REVIEWS.labels(path, result)
