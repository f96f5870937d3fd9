"""The baseline: a Flask view that does nothing, on the webhook's own server, with TLS."""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import flask

from certs import issue
from certs.serving import ServingCertificate
from webhook.server import Server


def main() -> None:
    app, now = flask.Flask(__name__), datetime.now(UTC)
    app.add_url_rule("/mutate-pod", "empty", lambda: "", methods=["POST"])
    serving = ServingCertificate(Path(tempfile.gettempdir()))
    serving.install(issue.new_leaf(issue.new_authority("benchmark", now=now), ["localhost"], now=now))
    Server(("127.0.0.1", int(sys.argv[1])), serving, lambda: app, lambda: None).run()


if __name__ == "__main__":
    main()
