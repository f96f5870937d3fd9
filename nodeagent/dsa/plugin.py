"""A device plugin for the kubelet. Import it only when there is something to offer: gRPC takes memory."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from nodeagent.dsa import messages
from nodeagent.dsa.messages import Offer

log = logging.getLogger(__name__)

SOCKET_NAME = "koordinator-dsa.sock"
KUBELET_SOCKET_NAME = "kubelet.sock"
REGISTER_SECONDS = 5.0  # The longest that an attempt may take, and the time that the kubelet gets to call back.
PATIENCE_SECONDS = 30.0  # A kubelet that restarts is no problem.
_WORKERS = 4
_MOST_BYTES = 2**16


class Plugin:
    """`lend` gives the offers of some names, for a container that is about to start, or raises LookupError."""

    def __init__(self, folder: Path, resource: str, lend: Callable[[list[str]], list[Offer]]) -> None:
        self._folder, self._resource, self._lend = folder.absolute(), resource, lend
        self._changed = threading.Condition()
        self._offers: tuple[Offer, ...] = ()
        self._watchers = 0
        self._server: grpc.Server | None = None
        self._register_at = float("-inf")
        self._lost_at: float | None = None

    def offer(self, offers: tuple[Offer, ...]) -> None:
        with self._changed:
            self._offers = offers
            self._changed.notify_all()

    def keep_up(self, *, now: float) -> str:
        """Call it every second or so. Says what is wrong, if the kubelet has been without us for some time."""
        # A kubelet that starts deletes every socket in the folder, and waits for plugins to register again.
        is_listening = self._server is not None and (self._folder / SOCKET_NAME).exists()
        if is_listening and self._watchers:
            self._lost_at = None
            return ""
        self._lost_at = now if self._lost_at is None else self._lost_at
        try:
            if not is_listening:
                self._listen()
            if now >= self._register_at:
                self._register()
                self._register_at = now + REGISTER_SECONDS
            cause = "it does not call back"
        except grpc.RpcError as error:
            cause = f"it answers {error.code().name} at {self._folder / KUBELET_SOCKET_NAME}"
            log.debug("cannot register with the kubelet", extra={"error": error.details()})
        except (OSError, RuntimeError):
            cause = f"the agent cannot listen at {self._folder / SOCKET_NAME}"
        return f"the kubelet does not know of the queues: {cause}" if now - self._lost_at >= PATIENCE_SECONDS else ""

    def close(self) -> None:
        """gRPC removes the socket."""
        if self._server is not None:
            self._server.stop(None).wait()
            self._server = None

    def _listen(self) -> None:
        self.close()
        if not self._folder.is_dir():
            raise NotADirectoryError(self._folder)
        methods = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(self._allocate),
        }
        server = grpc.server(
            ThreadPoolExecutor(_WORKERS, "device plugin"),
            [grpc.method_handlers_generic_handler(f"{messages.VERSION}.DevicePlugin", methods)],
            options=[("grpc.max_receive_message_length", _MOST_BYTES)],
        )
        server.add_insecure_port(f"unix:{self._folder / SOCKET_NAME}")
        server.start()
        self._server, self._register_at = server, float("-inf")

    def _register(self) -> None:
        # A shared connection would remember the last failure, and back off for up to two minutes.
        options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"unix:{self._folder / KUBELET_SOCKET_NAME}", options) as channel:
            register = channel.unary_unary(f"/{messages.VERSION}.Registration/Register")
            register(messages.register_request(SOCKET_NAME, self._resource), timeout=REGISTER_SECONDS)
        log.info("registered with the kubelet", extra={"resource": self._resource})

    def _list_and_watch(self, _request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        def ended() -> None:
            with self._changed:
                self._watchers -= 1
                self._changed.notify_all()

        with self._changed:
            self._watchers += context.add_callback(ended)
        sent = None
        while context.is_active():
            with self._changed:
                if (offers := self._offers) == sent:
                    self._changed.wait(REGISTER_SECONDS)
                    continue
            yield messages.list_response(sent := offers)

    def _allocate(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return messages.allocate_response([self._lend(each) for each in messages.parse_allocate_request(request)])
        except (LookupError, ValueError) as error:
            is_malformed = isinstance(error, ValueError)
            context.set_code(grpc.StatusCode.INVALID_ARGUMENT if is_malformed else grpc.StatusCode.FAILED_PRECONDITION)
            context.set_details(str(error))
            return b""
